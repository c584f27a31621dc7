/* SecurityContextConstraint: a pod must fit an SCC that its creator or its account may use. */
#include "admission/plugins/pod.h"
#include "admission/plugins/scc/choice.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

/* A shallow copy without what the garbage collector, the scheduler's gates and OVN may change.
 * The server raises the generation as a gate is removed. */
static json_t *without_bookkeeping(json_t *pod)
{
    static const char *const ignored[] = {"ownerReferences", "finalizers", "selfLink",
                                          "managedFields", "generation"};
    json_t *metadata = json_copy(json_at(pod, "metadata"));
    json_t *annotations = json_object();
    json_t *spec = json_copy(json_at(pod, "spec"));
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        json_object_del(metadata, ignored[i]);
    json_object_update(annotations, json_at(metadata, "annotations"));
    json_object_del(annotations, "k8s.ovn.org/pod-networks");
    json_object_set_new(metadata, "annotations", annotations);
    json_object_del(spec, "schedulingGates");
    return json_pack("[o?, o?, O?]", metadata, spec, json_at(pod, "status"));
}

static bool is_skipped(const struct guard_call *call)
{
    if (scc_ignores_pod(call->object))
        return true;
    if (call->request->operation != OPERATION_UPDATE)
        return false;
    json_auto_t *new = without_bookkeeping(call->object);
    json_auto_t *old = without_bookkeeping(call->request->old_object);
    return json_equal(new, old);
}

static const char *required_by(const json_t *pod)
{
    const char *name = object_annotation(pod, REQUIRED_SCC_ANNOTATION);
    return name ? name : "";
}

static enum verdict check_required_stays(struct guard_call *call)
{
    if (call->request->operation == OPERATION_UPDATE &&
        !text_equal(required_by(call->object), required_by(call->request->old_object)))
        return guard_forbid(call, "invalid change of required security context constraint "
                                  "annotation: " REQUIRED_SCC_ANNOTATION);
    return VERDICT_ALLOW;
}

static enum verdict mutate(struct guard_call *call)
{
    const struct guard_request *request = call->request;
    struct scc_choice choice = {call->object, CHANGE_NOTHING, .applies = true, .preface = ""};
    if (is_skipped(call))
        return VERDICT_ALLOW;
    if (request->operation == OPERATION_CREATE)
        choice.scope = CHANGE_ANYTHING;
    else if (text_equal(request->subresource, "ephemeralcontainers"))
        choice.scope = CHANGE_EPHEMERAL_CONTAINERS;
    return check_required_stays(call) == VERDICT_ALLOW ? scc_choose(call, &choice) : VERDICT_DENY;
}

static enum verdict validate(struct guard_call *call)
{
    const char *required = required_by(call->object);
    const char *chosen = object_annotation(call->object, SCC_ANNOTATION);
    if (is_skipped(call))
        return VERDICT_ALLOW;
    if (check_required_stays(call) != VERDICT_ALLOW)
        return VERDICT_DENY;
    if (*required && !text_equal(required, chosen))
        return guard_forbid(call, "required scc/%.300s does not match the suggested scc/%.300s",
                            required, chosen ? chosen : "");
    return scc_choose(
        call, &(struct scc_choice){call->object, CHANGE_NOTHING, .first = chosen, .preface = ""});
}

const struct guard scc_guard = {
    .name = "SecurityContextConstraint",
    .rules = (const struct guard_rule[]){{"", "pods", OPERATION_CREATE | OPERATION_UPDATE},
                                         {"", "pods/ephemeralcontainers", OPERATION_UPDATE},
                                         {"", "pods/resize", OPERATION_UPDATE},
                                         {0}},
    .exemption = EXEMPT_OPTED_OUT,
    .needs_sccs = true,
    .mutate = mutate,
    .validate = validate,
};
