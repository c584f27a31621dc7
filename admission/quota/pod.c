#include "admission/quota/pod.h"

#include "admission/quota/devices.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <string.h>

enum {
    MAX_RESOURCE_NAMES = 100
};

static const char *const container_lists[] = {"spec.containers", "spec.initContainers"};

static bool is_compute(const char *name)
{
    return text_equal(name, "cpu") || text_equal(name, "memory");
}

static bool is_basic(const char *name)
{
    return is_compute(name) || text_equal(name, "ephemeral-storage");
}

bool pod_uses_name(const char *name)
{
    const char *requested = text_after(name, "requests.");
    const char *bare = requested ? requested : name;
    return text_equal(name, "pods") || is_basic(bare) || text_after(bare, "hugepages-") ||
           devices_share_name(name) || is_basic(text_after(name, "limits."));
}

time_t pod_free_after(const json_t *pod)
{
    struct tm parts = {0};
    const json_t *grace_s = json_at(pod, "metadata.deletionGracePeriodSeconds");
    if (!grace_s || !strptime(json_text_at(pod, "metadata.deletionTimestamp"), "%FT%TZ", &parts))
        return 0;
    json_int_t grace = json_integer_value(grace_s);
    return timegm(&parts) + (grace < INT32_MAX ? grace : INT32_MAX);
}

/* A new mapping from each container's name to its status. */
static json_t *index_statuses(const json_t *pod)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    json_t *by_name = json_object();
    size_t index = 0;
    json_t *status = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        json_array_foreach(json_at(pod, lists[i]), index, status)
            json_object_set(by_name, json_text_at(status, "name"), status);
    return by_name;
}

static void raise_to(struct usage *usage, json_t *mapping)
{
    AUTO_USAGE struct usage other = {0};
    usage_add_json(&other, mapping);
    usage_raise(usage, &other);
}

/* `side` is "requests" or "limits". During a resize, the larger of what is asked and held counts.
 */
static struct usage of_container(const json_t *container, const json_t *statuses, const char *side,
                                 bool is_infeasible)
{
    struct usage usage = {0};
    const json_t *status = json_object_get(statuses, json_text_at(container, "name"));
    const json_t *held = json_at(status, "resources");
    if (!held || !is_infeasible)
        usage_add_json(&usage, json_at(json_at(container, "resources"), side));
    raise_to(&usage, json_at(held, side));
    if (held && text_equal(side, "requests"))
        raise_to(&usage, json_at(status, "allocatedResources"));
    return usage;
}

/* Sidecars run beside everything after them. Other init containers run one at a time. */
static struct usage of_containers(const json_t *pod, const char *side)
{
    struct usage total = {0};
    AUTO_USAGE struct usage sidecars = {0};
    AUTO_USAGE struct usage peak = {0};
    json_auto_t *statuses = index_statuses(pod);
    bool is_infeasible =
        text_equal(json_text_at(object_condition(pod, "PodResizePending"), "reason"), "Infeasible");
    size_t index = 0;
    json_t *container = NULL;
    json_array_foreach(json_at(pod, "spec.containers"), index, container) {
        AUTO_USAGE struct usage own = of_container(container, statuses, side, is_infeasible);
        usage_add(&total, &own, 1);
    }
    json_array_foreach(json_at(pod, "spec.initContainers"), index, container) {
        bool is_sidecar = text_equal(json_text_at(container, "restartPolicy"), "Always");
        AUTO_USAGE struct usage own =
            of_container(container, is_sidecar ? statuses : NULL, side, is_infeasible);
        if (is_sidecar) {
            usage_add(&sidecars, &own, 1);
        } else {
            usage_add(&own, &sidecars, 1);
            usage_raise(&peak, &own);
        }
    }
    usage_add(&total, &sidecars, 1);
    usage_raise(&total, &peak);
    return total;
}

static struct usage of_pod(const json_t *pod, const char *side)
{
    struct usage total = of_containers(pod, side);
    AUTO_USAGE struct usage pod_level = {0};
    AUTO_USAGE struct usage overhead = {0};
    usage_add_json(&pod_level, json_at(json_at(pod, "spec.resources"), side));
    FOR_EACH(amount, &pod_level)
        *usage_open(&total, amount->name) = amount->quantity;
    usage_add_json(&overhead, json_at(pod, "spec.overhead"));
    FOR_EACH(amount, &overhead) {
        /* Having no limit is not changed by overhead. */
        const struct quantity *own = usage_find(&total, amount->name);
        if (text_equal(side, "requests") || (own && own->nanos != 0))
            quantity_add(usage_open(&total, amount->name), amount->quantity, 1);
    }
    return total;
}

static void add_side(const json_t *pod, const char *side, struct usage *usage)
{
    AUTO_USAGE struct usage total = of_pod(pod, side);
    FOR_EACH(amount, &total) {
        AUTO_FREE char *name = memory_format("%s.%s", side, amount->name);
        if (pod_uses_name(name))
            *usage_open(usage, name) = amount->quantity;
        if (text_equal(side, "requests") && pod_uses_name(amount->name))
            *usage_open(usage, amount->name) = amount->quantity;
    }
}

static bool states_compute(const json_t *resources)
{
    static const char *const paths[] = {"requests.cpu", "requests.memory", "limits.cpu",
                                        "limits.memory"};
    struct quantity quantity;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (quantity_from_json(json_at(resources, paths[i]), &quantity) && quantity.nanos > 0)
            return true;
    return false;
}

static bool is_best_effort(const json_t *pod)
{
    const char *class = json_text_at(pod, "status.qosClass");
    if (*class)
        return text_equal(class, "BestEffort");
    bool states = states_compute(json_at(pod, "spec.resources"));
    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        const json_t *containers = json_at(pod, container_lists[i]);
        for (size_t j = 0; j < json_array_size(containers); j++)
            states = states || states_compute(json_at(json_array_get(containers, j), "resources"));
    }
    return !states;
}

static bool looks_at_other_namespaces(const json_t *affinity)
{
    static const char *const lists[] = {"requiredDuringSchedulingIgnoredDuringExecution",
                                        "preferredDuringSchedulingIgnoredDuringExecution"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index = 0;
        json_t *item = NULL;
        json_array_foreach(json_at(affinity, lists[i]), index, item) {
            const json_t *term = i == 0 ? item : json_at(item, "podAffinityTerm");
            if (json_array_size(json_at(term, "namespaces")) > 0 ||
                json_is_object(json_at(term, "namespaceSelector")))
                return true;
        }
    }
    return false;
}

static void add_scopes(const json_t *pod, json_t *scopes)
{
    bool terminates = json_is_integer(json_at(pod, "spec.activeDeadlineSeconds"));
    const char *priority = json_text_at(pod, "spec.priorityClassName");
    json_object_set(scopes, terminates ? "Terminating" : "NotTerminating", json_true());
    json_object_set(scopes, is_best_effort(pod) ? "BestEffort" : "NotBestEffort", json_true());
    json_object_set_new(scopes, "PriorityClass", json_pack("[s*]", *priority ? priority : NULL));
    if (looks_at_other_namespaces(json_at(pod, "spec.affinity.podAffinity")) ||
        looks_at_other_namespaces(json_at(pod, "spec.affinity.podAntiAffinity")))
        json_object_set(scopes, "CrossNamespacePodAffinity", json_true());
}

bool pod_check_size(const json_t *pod, struct error *err)
{
    json_auto_t *names = json_object();
    size_t index = 0;
    json_t *container = NULL;
    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        json_array_foreach(json_at(pod, container_lists[i]), index, container) {
            json_object_update(names, json_at(container, "resources.requests"));
            json_object_update(names, json_at(container, "resources.limits"));
        }
    }
    return json_object_size(names) <= MAX_RESOURCE_NAMES ||
           error_set(err, "the containers name more than the limit of %d different resources",
                     MAX_RESOURCE_NAMES);
}

void pod_measure(const json_t *pod, time_t now, struct footprint *footprint)
{
    const char *phase = json_text_at(pod, "status.phase");
    time_t free_after = pod_free_after(pod);
    add_scopes(pod, footprint->scopes);
    if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed") ||
        (free_after && now > free_after))
        return;
    *usage_open(&footprint->usage, "pods") = quantity_of(1);
    add_side(pod, "requests", &footprint->usage);
    add_side(pod, "limits", &footprint->usage);
}

static struct texts containers_without(struct arena *arena, const json_t *pod, const char *name)
{
    const char *path =
        arena_format(arena, "resources.%s%s", is_compute(name) ? "requests." : "", name);
    struct texts names = {0};
    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        size_t index = 0;
        json_t *container = NULL;
        json_array_foreach(json_at(pod, container_lists[i]), index, container)
            if (!json_at(container, path))
                texts_add(arena, &names, json_text_at(container, "name"));
    }
    texts_sort(&names);
    return names;
}

bool pod_find_unstated(const json_t *pod, const struct usage *hard, struct buffer *text)
{
    AUTO_ARENA struct arena arena = {0};
    bool found = false;
    if (states_compute(json_at(pod, "spec.resources")))
        return false;
    FOR_EACH(limit, hard) {
        if (!is_compute(limit->name) && !is_compute(text_after(limit->name, "requests.")) &&
            !is_compute(text_after(limit->name, "limits.")))
            continue;
        struct texts names = containers_without(&arena, pod, limit->name);
        if (names.count > 0)
            buffer_format(text, "%s%s for: %s", found ? "; " : "", limit->name,
                          texts_join(&arena, &names, ","));
        found = found || names.count > 0;
    }
    return found;
}
