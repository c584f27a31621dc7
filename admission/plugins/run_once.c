/* RunOnceDuration: a pod that is not restarted gets a deadline. */
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>

#define DEADLINE_ANNOTATION "openshift.io/active-deadline-seconds-override"

static void configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"activeDeadlineSecondsOverride", TYPE_NUMBER},
                                                 {"activeDeadlineSecondsLimit", TYPE_NUMBER}};
    int64_t *deadline_s = arena_alloc(setup->arena, sizeof *deadline_s);
    struct setting parts[COUNT_OF(layout)];
    if (guard_setup_lacks_config(setup))
        return;
    guard_setup_read(setup, "RunOnceDurationConfig", layout, COUNT_OF(layout), parts);
    for (size_t i = COUNT_OF(layout); i-- > 0;) {
        if (parts[i].node)
            *deadline_s = guard_setup_number(setup, &parts[i], 1, INT32_MAX);
        else if (text_equal(node_text(node_get(setup->configuration.node, layout[i].name)), "0"))
            findings_add(setup->findings, FATE_INVALID, parts[i].origin,
                         "must be more than 0; for no deadline, remove it");
    }
    setup->settings = deadline_s;
}

static enum verdict admit(struct guard_call *call, bool may_change)
{
    json_t *spec = json_at(call->object, "spec");
    const char *policy = json_text_at(spec, "restartPolicy");
    const json_t *given = json_at(spec, "activeDeadlineSeconds");
    const char *own = json_string_value(
        json_object_get(json_at(call->namespace, "annotations"), DEADLINE_ANNOTATION));
    int64_t deadline_s = *(const int64_t *)call->settings;
    if ((!text_equal(policy, "Never") && !text_equal(policy, "OnFailure")) ||
        (!own && deadline_s == 0))
        return VERDICT_ALLOW;
    if (own && !text_parse_integer(own, &deadline_s))
        return guard_forbid(call,
                            "cannot parse the ActiveDeadlineSeconds limit (%.100s) for project %s: "
                            "annotation " DEADLINE_ANNOTATION " must be a whole number",
                            own, call->request->namespace);
    if (json_is_integer(given) && json_integer_value(given) <= deadline_s)
        return VERDICT_ALLOW;
    call->field = "spec.activeDeadlineSeconds";
    if (!may_change)
        return guard_forbid(call, "spec.activeDeadlineSeconds must be at most %" PRId64,
                            deadline_s);
    json_object_set_new(spec, "activeDeadlineSeconds", json_integer(deadline_s));
    return VERDICT_ALLOW;
}

static enum verdict mutate(struct guard_call *call)
{
    return admit(call, true);
}

static enum verdict validate(struct guard_call *call)
{
    return admit(call, false);
}

const struct guard run_once_guard = {
    .name = "RunOnceDuration",
    .rules = (const struct guard_rule[]){{"", "pods", OPERATION_CREATE}, {0}},
    .needs_namespace = true,
    .configure = configure,
    .mutate = mutate,
    .validate = validate,
};
