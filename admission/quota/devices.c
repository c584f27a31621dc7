#include "admission/quota/devices.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define OF_CLASS ".deviceclass.resource.k8s.io/devices"
#define IMPLICIT "requests.deviceclass.resource.kubernetes.io/"

enum {
    MAX_DEVICES = 32 /* that one claim can be given */
};

bool devices_use_name(const char *name)
{
    return text_ends(name, OF_CLASS);
}

bool devices_share_name(const char *name)
{
    const char *requested = text_after(name, "requests.");
    return text_after(name, IMPLICIT) ||
           (requested && strchr(requested, '/') && !strstr(requested, "kubernetes.io/"));
}

static void raise_by_choice(const json_t *choice, struct usage *most)
{
    const char *class = json_text_at(choice, "deviceClassName");
    bool is_all = text_equal(json_text_at(choice, "allocationMode"), "All");
    json_int_t count = is_all ? MAX_DEVICES : json_integer_value(json_at(choice, "count"));
    AUTO_FREE char *name = memory_format("%s" OF_CLASS, class);
    AUTO_USAGE struct usage own = {0};
    if (*class && count > 0)
        *usage_open(&own, name) = quantity_of(count);
    usage_raise(most, &own);
}

/* In the API's first versions, a request has no `exactly`, and states the class itself. */
void devices_measure(const json_t *claim, struct usage *usage)
{
    size_t index = 0;
    const json_t *request = NULL;
    json_array_foreach(json_at(claim, "spec.devices.requests"), index, request) {
        AUTO_USAGE struct usage most = {0};
        const json_t *choices = json_at(request, "firstAvailable");
        raise_by_choice(request, &most);
        raise_by_choice(json_at(request, "exactly"), &most);
        for (size_t i = 0; i < json_array_size(choices); i++)
            raise_by_choice(json_array_get(choices, i), &most);
        usage_add(usage, &most, 1);
    }
}

struct usage devices_as_extended(const struct usage *of_claim, const json_t *classes,
                                 const struct usage *of_pod)
{
    AUTO_ARENA struct arena arena = {0};
    struct usage extended = {0};
    FOR_EACH(amount, of_claim) {
        if (!classes || !devices_use_name(amount->name))
            continue;
        const char *class =
            arena_slice(&arena, amount->name, strlen(amount->name) - strlen(OF_CLASS));
        const char *name = json_string_value(json_object_get(classes, class));
        *usage_open(&extended, arena_format(&arena, IMPLICIT "%s", class)) = amount->quantity;
        if (name)
            quantity_add(usage_open(&extended, arena_format(&arena, "requests.%s", name)),
                         amount->quantity, 1);
    }
    FOR_EACH(amount, &extended) {
        const struct quantity *counted = of_pod ? usage_find(of_pod, amount->name) : NULL;
        if (counted)
            amount->quantity.nanos -= MIN(counted->nanos, amount->quantity.nanos);
    }
    return extended;
}

const json_t *devices_find_pod(const json_t *claim)
{
    const char *mark = object_annotation(claim, "resource.kubernetes.io/extended-resource-claim");
    size_t index = 0;
    const json_t *owner = NULL;
    json_array_foreach(json_at(claim, "metadata.ownerReferences"), index, owner)
        if (text_equal(mark, "true") && json_is_true(json_at(owner, "controller")) &&
            text_equal(json_text_at(owner, "apiVersion"), "v1") &&
            text_equal(json_text_at(owner, "kind"), "Pod"))
            return owner;
    return NULL;
}
