#include "admission/quota/footprint.h"

#include "admission/quota/devices.h"
#include "admission/quota/pod.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <string.h>

#define CLAIMS "persistentvolumeclaims"
#define IMAGE_STREAMS "imagestreams.image.openshift.io"
#define IMAGE_STREAM_COUNT "openshift.io/imagestreams"
#define OF_CLASS ".storageclass.storage.k8s.io/"

/* These are also counted under their bare names. */
static bool has_short_count(const char *resource)
{
    static const char *const resources[] = {"configmaps",     CLAIMS,    "replicationcontrollers",
                                            "resourcequotas", "secrets", "services"};
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (text_equal(resources[i], resource))
            return true;
    return false;
}

static void measure_service(const json_t *service, struct usage *usage)
{
    const char *type = json_text_at(service, "spec.type");
    bool is_balanced = text_equal(type, "LoadBalancer");
    bool only_named =
        is_balanced && json_is_false(json_at(service, "spec.allocateLoadBalancerNodePorts"));
    long long node_ports = 0;
    const json_t *ports = json_at(service, "spec.ports");
    for (size_t i = 0; (is_balanced || text_equal(type, "NodePort")) && i < json_array_size(ports);
         i++)
        node_ports +=
            !only_named || json_integer_value(json_at(json_array_get(ports, i), "nodePort"));
    *usage_open(usage, "services.nodeports") = quantity_of(node_ports);
    *usage_open(usage, "services.loadbalancers") = quantity_of(is_balanced);
}

static struct quantity claimed_storage(const json_t *claim)
{
    struct quantity asked = quantity_charged(json_at(claim, "spec.resources.requests.storage"));
    struct quantity allocated =
        quantity_charged(json_at(claim, "status.allocatedResources.storage"));
    struct quantity larger = allocated.nanos > asked.nanos ? allocated : asked;
    larger.nanos = (larger.nanos + QUANTITY_ONE - 1) / QUANTITY_ONE * QUANTITY_ONE;
    return larger;
}

static void measure_claim(const json_t *claim, struct footprint *footprint)
{
    static const char *const attribute_paths[] = {
        "spec.volumeAttributesClassName", "status.currentVolumeAttributesClassName",
        "status.modifyVolumeStatus.targetVolumeAttributesClassName"};
    AUTO_ARENA struct arena arena = {0};
    const char *class = object_annotation(claim, "volume.beta.kubernetes.io/storage-class");
    class = class ? class : json_text_at(claim, "spec.storageClassName");
    struct usage *usage = &footprint->usage;
    *usage_open(usage, "requests.storage") = claimed_storage(claim);
    if (*class) {
        *usage_open(usage, arena_format(&arena, "%s" OF_CLASS CLAIMS, class)) = quantity_of(1);
        *usage_open(usage, arena_format(&arena, "%s" OF_CLASS "requests.storage", class)) =
            claimed_storage(claim);
    }
    json_t *attributes = json_array();
    for (size_t i = 0; i < COUNT_OF(attribute_paths); i++)
        if (*json_text_at(claim, attribute_paths[i]))
            json_array_append(attributes, json_at(claim, attribute_paths[i]));
    json_object_set_new(footprint->scopes, "VolumeAttributesClass", attributes);
}

struct footprint footprint_measure(const char *resource, const json_t *object, time_t now)
{
    struct footprint footprint = {.scopes = json_object()};
    AUTO_FREE char *count = memory_format("count/%s", resource);
    *usage_open(&footprint.usage, count) = quantity_of(1);
    if (has_short_count(resource))
        *usage_open(&footprint.usage, resource) = quantity_of(1);
    if (text_equal(resource, "pods"))
        pod_measure(object, now, &footprint);
    else if (text_equal(resource, "services"))
        measure_service(object, &footprint.usage);
    else if (text_equal(resource, CLAIMS))
        measure_claim(object, &footprint);
    else if (text_equal(resource, DEVICE_CLAIMS))
        devices_measure(object, &footprint.usage);
    else if (text_equal(resource, IMAGE_STREAMS))
        *usage_open(&footprint.usage, IMAGE_STREAM_COUNT) = quantity_of(1);
    return footprint;
}

void footprint_clear(struct footprint *footprint)
{
    usage_clear(&footprint->usage);
    json_decref(STEAL(footprint->scopes));
}

bool footprint_needs_spec(const char *resource)
{
    return text_equal(resource, "pods") || text_equal(resource, "services") ||
           text_equal(resource, CLAIMS) || text_equal(resource, DEVICE_CLAIMS);
}

const char *footprint_resource_of(const char *name)
{
    const char *counted = text_after(name, "count/");
    if (counted) {
        bool is_name = counted[strspn(counted, "abcdefghijklmnopqrstuvwxyz0123456789-.")] == '\0';
        return is_name && *counted && *counted != '.' && !text_ends(counted, ".") ? counted : NULL;
    }
    if (has_short_count(name))
        return name;
    if (text_equal(name, IMAGE_STREAM_COUNT))
        return IMAGE_STREAMS;
    if (text_equal(name, "services.nodeports") || text_equal(name, "services.loadbalancers"))
        return "services";
    if (text_equal(name, "requests.storage") || text_ends(name, OF_CLASS CLAIMS) ||
        text_ends(name, OF_CLASS "requests.storage"))
        return CLAIMS;
    if (devices_use_name(name))
        return DEVICE_CLAIMS;
    return pod_uses_name(name) ? "pods" : NULL;
}

const char *footprint_second_resource_of(const char *name)
{
    return devices_share_name(name) && !devices_use_name(name) ? DEVICE_CLAIMS : NULL;
}
