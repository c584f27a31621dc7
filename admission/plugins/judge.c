#include "admission/plugins/judge.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

/* kube-apiserver's own writes include those without which it cannot start. */
static bool is_from_apiserver(const struct guard_request *request)
{
    return text_equal(json_text_at(request->user, "username"), "system:apiserver") &&
           json_array_has_text(json_at(request->user, "groups"), "system:masters");
}

static bool matches(const struct guard_rule *rule, const struct guard_request *request)
{
    const char *rest =
        text_equal(rule->resource, "*") ? "" : text_after(rule->resource, request->resource);
    return rule->operations & request->operation && text_equal(rule->group, request->group) &&
           text_equal(*request->subresource ? text_after(rest, "/") : rest, request->subresource);
}

static enum exemption exemption_of(const struct guard *guard)
{
    return guard->acts_if_called ? EXEMPT_NONE : guard->exemption;
}

bool guards_want(const struct guard_set *guards, enum guard_id id,
                 const struct guard_request *request)
{
    bool is_project = guards->judges_default && text_equal(request->namespace, "default");
    if (!guards->is_on[id] ||
        (!is_project && exemption_covers_name(exemption_of(guard_of(id)), request->namespace)))
        return false;
    for (const struct guard_rule *rule = guard_set_rules(guards, id); rule && rule->resource;
         rule++)
        if (matches(rule, request))
            return true;
    return false;
}

static enum verdict await_namespace(struct guard_call *call)
{
    return guard_wait(call, "namespace %s could not be read", call->request->namespace);
}

/* A cached label is no ground for an exemption, as it may just have been removed. */
static enum verdict check_exemption(const struct guard *guard, struct guard_call *call,
                                    bool *is_exempt)
{
    const struct facts *facts = call->facts;
    *is_exempt = exemption_of(guard) != EXEMPT_NONE;
    for (enum freshness each = FACT_CACHED; each <= FACT_FRESH && *is_exempt; each++) {
        const json_t *namespace = facts->namespace(each, facts->context);
        if (!namespace)
            return await_namespace(call);
        *is_exempt = exemption_covers_labels(guard->exemption, json_at(namespace, "labels"));
    }
    return VERDICT_ALLOW;
}

/* No guard touches the managed fields, which are a third of a small pod, so those are shared. */
static json_t *copy_object(json_t *object)
{
    json_t *managed = json_at(object, "metadata.managedFields");
    if (!managed)
        return json_copy_containers(object);
    json_auto_t *rest = json_copy(object);
    json_object_set_new(rest, "metadata", json_copy(json_at(object, "metadata")));
    json_object_del(json_at(rest, "metadata"), "managedFields");
    json_t *copy = json_copy_containers(rest);
    json_object_set(json_at(copy, "metadata"), "managedFields", managed);
    return copy;
}

static enum verdict run(enum guard_id id, enum guard_phase phase, struct guard_call *call,
                        struct judgement *judgement)
{
    const struct guard *guard = guard_of(id);
    const struct facts *facts = call->facts;
    bool is_exempt = false;
    if (phase == GUARD_AUTHORIZE) {
        judgement->has_run[id] = true;
        return guard->authorize(call);
    }
    enum verdict verdict = check_exemption(guard, call, &is_exempt);
    if (verdict != VERDICT_ALLOW || is_exempt)
        return verdict;
    if (guard->needs_namespace &&
        !(call->namespace = facts->namespace(FACT_CACHED, facts->context)))
        return await_namespace(call);

    if (phase == GUARD_MUTATE && !judgement->object)
        call->object = judgement->object = copy_object(call->object);
    judgement->has_run[id] = true;
    verdict = phase == GUARD_MUTATE ? guard->mutate(call) : guard->validate(call);
    if (verdict == VERDICT_DENY && *call->request->namespace &&
        !facts->namespace(FACT_FRESH, facts->context))
        return VERDICT_WAIT;
    return verdict;
}

void guards_judge(const struct guard_set *guards, enum guard_phase phase,
                  const struct guard_request *request, const struct facts *facts,
                  struct judgement *judgement)
{
    judgement->audit = json_object();
    judgement->warnings = json_array();
    struct guard_call call = {.arena = &judgement->arena,
                              .request = request,
                              .facts = facts,
                              .warnings = judgement->warnings,
                              .object = request->object,
                              .audit = judgement->audit};
    if (is_from_apiserver(request))
        return;
    for (enum guard_id id = 0; id < GUARD_COUNT && judgement->verdict == VERDICT_ALLOW; id++) {
        if (!guards->is_on[id] || !guard_has_phase(guard_of(id), phase) ||
            (phase != GUARD_AUTHORIZE && !guards_want(guards, id, request)))
            continue;
        call.settings = guards->entries[id].settings;
        call.field = NULL;
        judgement->guard = id;
        judgement->verdict = run(id, phase, &call, judgement);
    }
    judgement->grants = call.grants;
    judgement->field = call.field;
    judgement->code = call.code;
    judgement->message = call.message;
}

void judgement_clear(struct judgement *judgement)
{
    json_decref(judgement->object);
    json_decref(judgement->audit);
    json_decref(judgement->warnings);
    arena_clear(&judgement->arena);
    *judgement = (struct judgement){0};
}
