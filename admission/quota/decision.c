#include "admission/quota/decision.h"

#include "admission/quota/devices.h"
#include "admission/quota/pod.h"
#include "flags/plan.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>

enum {
    MAX_CHARGES = 2000 /* so that a ledger stays well within a ConfigMap's 1 MiB */
};

static bool is_davit(const json_t *user)
{
    return text_equal(json_text_at(user, "username"), OWN_USER) &&
           text_equal(json_text_at(user, "uid"), OWN_UID) &&
           json_array_has_text(json_at(user, "groups"), OWN_GROUP);
}

/* The review of a Namespace has its name for a namespace. */
bool quota_request_counts(const json_t *review, const char *resource)
{
    const char *operation = json_text_at(review, "operation");
    const char *subresource = json_text_at(review, "subResource");
    bool is_update = text_equal(operation, "UPDATE") && footprint_needs_spec(resource);
    if (*json_text_at(review, "namespace") == '\0' || text_equal(resource, "namespaces") ||
        is_davit(json_at(review, "userInfo")))
        return false;
    return *subresource ? is_update && text_equal(subresource, "resize")
                        : is_update || text_equal(operation, "CREATE");
}

enum quota_reading quota_request_read(const json_t *review, time_t now,
                                      struct quota_request *request, struct error *err)
{
    json_t *object = json_at(review, "object");
    const json_t *old = json_at(review, "oldObject");
    const char *group = json_text_at(review, "resource.group");
    const char *plural = json_text_at(review, "resource.resource");
    bool is_create = text_equal(json_text_at(review, "operation"), "CREATE");
    if (!json_is_object(object) || *plural == '\0' || (!is_create && !json_is_object(old))) {
        error_set(err, "the review lacks its resource, its object or its old object");
        return QUOTA_MALFORMED;
    }
    if (is_create && *group == '\0' && text_equal(plural, "pods") && !pod_check_size(object, err))
        return QUOTA_TOO_LARGE;

    *request = (struct quota_request){.object = json_incref(object),
                                      .is_create = is_create,
                                      .is_dry_run = json_is_true(json_at(review, "dryRun"))};
    struct arena *arena = &request->arena;
    const char *uid = json_text_at(is_create ? object : old, "metadata.uid");
    const char *resource = arena_format(arena, "%s%s%s", plural, *group ? "." : "", group);
    request->target = (struct charge_target){
        .review = arena_copy(arena, json_text_at(review, "uid")),
        .resource = resource,
        .namespace = arena_copy(arena, json_text_at(review, "namespace")),
        .name = json_text_at(object, "metadata.name"),
        .key = arena_format(arena, "%s/%" PRId64, *uid ? uid : json_text_at(review, "uid"),
                            is_create ? 0 : object_version(old)),
    };
    request->after = footprint_measure(resource, object, now);
    if (!is_create)
        request->before = footprint_measure(resource, old, now);
    /* Not on any other update, or a pod from before the quota could never lose its finalizer. */
    request->must_state_compute = text_equal(resource, "pods") &&
                                  (text_equal(json_text_at(review, "subResource"), "resize") ||
                                   !json_equal(request->after.scopes, request->before.scopes));
    return QUOTA_READ;
}

/* Only the leader can tell whether a claim is truly a pod's, so only the scheduler is believed. */
void quota_request_add_devices(struct quota_request *request, const json_t *review,
                               const json_t *classes)
{
    AUTO_USAGE struct usage extended = devices_as_extended(&request->after.usage, classes, NULL);
    bool is_pods = devices_find_pod(request->object) &&
                   text_equal(json_text_at(review, "userInfo.username"), "system:kube-scheduler");
    if (request->is_create && !is_pods)
        usage_add(&request->after.usage, &extended, 1);
}

void quota_request_clear(struct quota_request *request)
{
    footprint_clear(&request->after);
    footprint_clear(&request->before);
    json_decref(STEAL(request->object));
    arena_clear(&request->arena);
}

static struct usage increase(const struct quota_request *request, bool was_covered)
{
    struct usage change = {0};
    usage_add(&change, &request->after.usage, 1);
    usage_add(&change, &request->before.usage, was_covered ? -1 : 0);
    return change;
}

bool quota_request_matters(const struct quota_request *request)
{
    AUTO_USAGE struct usage change = increase(request, true);
    FOR_EACH(amount, &change)
        if (amount->quantity.nanos > 0)
            return true;
    return request->must_state_compute ||
           !json_equal(request->after.scopes, request->before.scopes);
}

static bool limits_resource(const struct quota_spec *spec, const char *resource)
{
    FOR_EACH(limit, &spec->hard)
        if (text_equal(footprint_resource_of(limit->name), resource) ||
            text_equal(footprint_second_resource_of(limit->name), resource))
            return true;
    return false;
}

static bool find_excess(const char *name, const struct usage *hard, const struct usage *used,
                        const struct usage *charge, struct buffer *message)
{
    static const char *const labels[] = {"requested", "used", "limited"};
    struct usage excess[COUNT_OF(labels)] = {0};
    FOR_EACH(amount, charge) {
        const struct quantity *so_far = usage_find(used, amount->name);
        struct quantity parts[] = {amount->quantity, so_far ? *so_far : quantity_of(0),
                                   *usage_find(hard, amount->name)};
        for (size_t i = 0; parts[0].nanos + parts[1].nanos > parts[2].nanos && i < COUNT_OF(parts);
             i++)
            *usage_open(&excess[i], amount->name) = parts[i];
    }
    if (excess[0].count == 0)
        return false;
    buffer_format(message, "exceeded quota: %s", name);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        buffer_format(message, ", %s: ", labels[i]);
        usage_format(&excess[i], message);
        usage_clear(&excess[i]);
    }
    return true;
}

static bool is_uncounted(const json_t *ledger, const char *name)
{
    json_auto_t *item = json_string(name);
    return json_array_has(json_at(ledger, "uncounted"), item);
}

enum quota_verdict quota_decide(const char *name, const struct quota_spec *spec,
                                const json_t *ledger, const struct quota_request *request,
                                struct usage *charge, struct buffer *message)
{
    AUTO_BUFFER struct buffer unstated = {0};
    if (!limits_resource(spec, request->target.resource) || !quota_covers(spec, &request->after))
        return QUOTA_ALLOWS;
    if (request->must_state_compute && pod_find_unstated(request->object, &spec->hard, &unstated)) {
        buffer_format(message, "failed quota: %s: must specify %s", name, unstated.data);
        return QUOTA_DENIES;
    }
    AUTO_USAGE struct usage change = increase(request, quota_covers(spec, &request->before));
    bool is_known = json_object_size(json_at(ledger, "charges")) < MAX_CHARGES;
    FOR_EACH(amount, &change) {
        if (amount->quantity.nanos <= 0 || !usage_find(&spec->hard, amount->name) ||
            is_uncounted(ledger, amount->name))
            continue;
        *usage_open(charge, amount->name) = amount->quantity;
        is_known = is_known && json_object_get(json_at(ledger, "settled"), amount->name);
    }
    if (charge->count == 0)
        return QUOTA_ALLOWS;
    if (!is_known) {
        buffer_format(message, "status unknown for quota: %s", name);
        return QUOTA_UNKNOWN;
    }
    AUTO_USAGE struct usage used = ledger_used(ledger, &request->target);
    return find_excess(name, &spec->hard, &used, charge, message) ? QUOTA_DENIES : QUOTA_ALLOWS;
}

/* kube-apiserver goes by the limits in the status, which only a controller manager writes. */
bool quota_namespace_refuses(const char *name, const json_t *quota,
                             const struct quota_request *request, struct buffer *message)
{
    json_t *hard = json_at(quota, "hard");
    struct quota_spec spec;
    struct error err;
    if (json_object_size(hard) == 0 || !quota_spec_read_limits(quota, hard, &spec, &err))
        return false;
    json_auto_t *ledger = ledger_new(0);
    AUTO_USAGE struct usage charge = {0};
    json_object_update(json_at(ledger, "settled"), json_at(quota, "used"));
    enum quota_verdict verdict = quota_decide(name, &spec, ledger, request, &charge, message);
    quota_spec_clear(&spec);
    return verdict != QUOTA_ALLOWS;
}
