/* ClusterResourceOverride: a container's requests, and its CPU limit, follow from its limits.
 *
 * The arithmetic is in floating point wherever OpenShift's is, so that the rounding is the same. */
#include "admission/plugins/pod.h"
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/quantity.h"

#define SWITCH_ANNOTATION ".openshift.io/cluster-resource-override-enabled"

enum {
    MEGABYTE = 1000 * 1000,
    MEBIBYTE = 1024 * 1024,
    NANOS_PER_MILLI = QUANTITY_ONE / 1000,
    MAX_CPU_TO_MEMORY_PERCENT = 1000000,
};

static const double millicores_per_byte = 1000.0 / (1024.0 * MEBIBYTE);
static const double max_millis = 9e18;

/* A ratio of 0 leaves its resource alone. */
struct ratios {
    double cpu_limit_to_memory;
    double cpu_request_to_limit;
    double memory_request_to_limit;
    bool is_openshift_3; /* which has another name for the namespace's switch */
};

/* The work on one pod. */
struct override {
    struct guard_call *call;
    bool may_change;
    struct quantity least_cpu; /* by the namespace's LimitRanges; zero if they have none */
    struct quantity least_memory;
    const char *problem; /* the first */
};

static void configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"limitCPUToMemoryPercent", TYPE_NUMBER},
                                                 {"cpuRequestToLimitPercent", TYPE_NUMBER},
                                                 {"memoryRequestToLimitPercent", TYPE_NUMBER}};
    struct ratios *ratios = arena_alloc(setup->arena, sizeof *ratios);
    struct setting parts[COUNT_OF(layout)];
    size_t before = setup->findings->count;
    if (guard_setup_lacks_config(setup))
        return;
    guard_setup_read(setup, "ClusterResourceOverrideConfig", layout, COUNT_OF(layout), parts);
    *ratios = (struct ratios){
        (double)guard_setup_number(setup, &parts[0], 0, MAX_CPU_TO_MEMORY_PERCENT) / 100,
        (double)guard_setup_number(setup, &parts[1], 0, 100) / 100,
        (double)guard_setup_number(setup, &parts[2], 0, 100) / 100,
        text_equal(node_text(node_get(setup->configuration.node, "apiVersion")), "v1"),
    };
    if (!parts[0].node && !parts[1].node && !parts[2].node &&
        findings_are_valid_since(setup->findings, before))
        findings_add(setup->findings, FATE_INVALID, setup->configuration.origin,
                     "sets no percentage; set one, such as memoryRequestToLimitPercent");
    setup->settings = ratios;
}

static bool is_exempt(const struct guard_call *call)
{
    static const char *const reserved[] = {"openshift", "kubernetes", "kube"};
    const struct ratios *ratios = call->settings;
    const json_t *annotations = json_at(call->namespace, "annotations");
    const json_t *enabled = json_object_get(annotations, "autoscaling" SWITCH_ANNOTATION);
    if (!enabled && ratios->is_openshift_3)
        enabled = json_object_get(annotations, "quota" SWITCH_ANNOTATION);
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        const char *rest = text_after(call->request->namespace, reserved[i]);
        if (rest && (*rest == '\0' || *rest == '-'))
            return true;
    }
    return enabled && !text_equal(json_string_value(enabled), "true");
}

static struct quantity find_least(json_t *limit_ranges, const char *resource)
{
    struct quantity least = {0};
    bool has_any = false;
    size_t index = 0;
    const json_t *range = NULL;
    json_array_foreach(limit_ranges, index, range) {
        const json_t *limits = json_at(range, "spec.limits");
        for (size_t i = 0; i < json_array_size(limits); i++) {
            const json_t *limit = json_array_get(limits, i);
            struct quantity min;
            if (text_equal(json_text_at(limit, "type"), "Container") &&
                quantity_from_json(json_object_get(json_at(limit, "min"), resource), &min) &&
                (!has_any || min.nanos < least.nanos)) {
                least = min;
                has_any = true;
            }
        }
    }
    return least;
}

static struct quantity at_least(struct quantity amount, struct quantity floor)
{
    return amount.nanos < floor.nanos ? floor : amount;
}

static __int128 round_up(struct quantity quantity, int unit_nanos)
{
    return (quantity.nanos + unit_nanos - 1) / unit_nanos;
}

static struct quantity make_cpu(const struct override *override, double millis,
                                enum quantity_style style)
{
    int64_t whole = millis < 1 ? 0 : (int64_t)(millis < max_millis ? millis : max_millis);
    struct quantity amount = {(__int128)whole * NANOS_PER_MILLI, style};
    return at_least(at_least(amount, (struct quantity){NANOS_PER_MILLI, QUANTITY_DECIMAL}),
                    override->least_cpu);
}

static struct quantity make_memory(const struct override *override, struct quantity limit,
                                   double ratio)
{
    __int128 bytes = round_up(limit, QUANTITY_ONE) * (int64_t)(ratio * 100) / 100;
    bytes -= bytes % (limit.style == QUANTITY_BINARY ? MEBIBYTE : MEGABYTE);
    struct quantity floor = {(__int128)MEBIBYTE * QUANTITY_ONE, QUANTITY_BINARY};
    return at_least(at_least((struct quantity){bytes * QUANTITY_ONE, limit.style}, floor),
                    override->least_memory);
}

static void apply(struct override *override, const struct pod_container *container,
                  const char *list, const char *resource, struct quantity wanted)
{
    struct guard_call *call = override->call;
    json_t *resources = json_at(container->object, "resources");
    struct quantity present;
    bool is_present =
        quantity_from_json(json_object_get(json_at(resources, list), resource), &present);
    if (override->may_change) {
        json_object_set_new(json_open_object(resources, list), resource,
                            json_string(quantity_format(wanted).text));
    } else if (!override->problem && (!is_present || present.nanos != wanted.nanos)) {
        call->field =
            arena_format(call->arena, "spec.%s.resources.%s.%s", container->path, list, resource);
        override->problem =
            arena_format(call->arena, "%s mutated, expected: %s, %s%s", call->field,
                         quantity_format(wanted).text, is_present ? "got " : "now absent",
                         is_present ? quantity_format(present).text : "");
    }
}

static void override_container(struct override *override, const struct pod_container *container)
{
    const struct ratios *ratios = override->call->settings;
    const json_t *limits = json_at(container->object, "resources.limits");
    struct quantity limit;
    bool has_memory = quantity_from_json(json_at(limits, "memory"), &limit);
    if (has_memory && ratios->memory_request_to_limit > 0)
        apply(override, container, "requests", "memory",
              make_memory(override, limit, ratios->memory_request_to_limit));
    if (has_memory && ratios->cpu_limit_to_memory > 0) {
        double millis = (double)round_up(limit, QUANTITY_ONE) * ratios->cpu_limit_to_memory *
                        millicores_per_byte;
        apply(override, container, "limits", "cpu", make_cpu(override, millis, QUANTITY_DECIMAL));
    }
    if (quantity_from_json(json_at(limits, "cpu"), &limit) && ratios->cpu_request_to_limit > 0) {
        double millis = (double)round_up(limit, NANOS_PER_MILLI) * ratios->cpu_request_to_limit;
        apply(override, container, "requests", "cpu", make_cpu(override, millis, limit.style));
    }
}

static enum verdict override_pod(struct guard_call *call, bool may_change, enum freshness freshness)
{
    struct pod_containers containers = pod_list_containers(call->arena, call->object);
    bool has_limits = false;
    FOR_EACH(container, &containers)
        has_limits = has_limits || json_at(container->object, "resources.limits");
    if (!has_limits || is_exempt(call))
        return VERDICT_ALLOW;
    json_t *ranges = call->facts->limit_ranges(freshness, call->facts->context);
    if (!ranges)
        return guard_wait(call, "the namespace's LimitRanges could not be read");
    struct override override = {call, may_change, find_least(ranges, "cpu"),
                                find_least(ranges, "memory"), NULL};
    FOR_EACH(container, &containers)
        if (!container->is_ephemeral)
            override_container(&override, container);
    return override.problem ? guard_forbid(call, "%s", override.problem) : VERDICT_ALLOW;
}

static enum verdict mutate(struct guard_call *call)
{
    return override_pod(call, true, FACT_CACHED);
}

static enum verdict validate(struct guard_call *call)
{
    enum verdict verdict = override_pod(call, false, FACT_CACHED);
    return verdict == VERDICT_DENY ? override_pod(call, false, FACT_FRESH) : verdict;
}

const struct guard resource_override_guard = {
    .name = "ClusterResourceOverride",
    .rules = (const struct guard_rule[]){{"", "pods", OPERATION_CREATE}, {0}},
    .needs_namespace = true,
    .configure = configure,
    .mutate = mutate,
    .validate = validate,
};
