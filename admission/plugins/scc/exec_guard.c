/* SCCExecRestrictions: only someone who could have created a pod may exec in it or attach to it. */
#include "admission/plugins/scc/choice.h"
#include "lib/kube/api.h"

static enum verdict validate(struct guard_call *call)
{
    struct arena *arena = call->arena;
    const struct guard_request *request = call->request;
    json_t *pod =
        guard_read(call, "/api/v1/namespaces/%s/pods/%s", api_escape(arena, request->namespace),
                   api_escape(arena, request->name));
    if (!pod)
        return guard_wait(call, "failed to get pod");
    if (json_is_null(pod)) {
        call->code = 404;
        call->message = arena_format(arena, "pods \"%s\" not found", request->name);
        return VERDICT_DENY;
    }
    if (scc_ignores_pod(pod))
        return VERDICT_ALLOW;
    const char *preface = arena_format(arena,
                                       "%s operation is not allowed because the pod's security "
                                       "context exceeds your permissions: ",
                                       request->subresource);
    return scc_choose(call, &(struct scc_choice){pod, CHANGE_ANYTHING, .preface = preface});
}

const struct guard scc_exec_guard = {
    .name = "SCCExecRestrictions",
    .rules = (const struct guard_rule[]){{"", "pods/attach", OPERATION_CONNECT},
                                         {"", "pods/exec", OPERATION_CONNECT},
                                         {0}},
    .exemption = EXEMPT_OPTED_OUT,
    .needs_sccs = true,
    .validate = validate,
};
