/* OriginPodNodeEnvironment: a pod runs only on the nodes that its namespace's selector picks. */
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/kube/api.h"
#include "lib/kube/selector.h"

#define SELECTOR_ANNOTATION "openshift.io/node-selector"
#define UPSTREAM_ANNOTATION "scheduler.alpha.kubernetes.io/node-selector"

static void configure(struct guard_setup *setup)
{
    struct setting field = guard_setup_field(setup, "projectConfig.defaultNodeSelector", TYPE_TEXT);
    const char *selector = field.node ? setting_text(&field) : "";
    json_auto_t *pairs = NULL;
    struct error err;
    if (!selector_parse_pairs(selector, &pairs, &err))
        findings_add(setup->findings, FATE_INVALID, field.origin, "%s", err.text);
    setup->settings = selector;
}

static enum verdict check_node(struct guard_call *call, json_t *wanted)
{
    const char *name = json_text_at(call->object, "spec.nodeName");
    if (*name == '\0' || json_object_size(wanted) == 0)
        return VERDICT_ALLOW;
    const json_t *node = guard_read(call, "/api/v1/nodes/%s", api_escape(call->arena, name));
    call->field = "spec.nodeName";
    if (!node)
        return guard_wait(call,
                          "cannot validate project node label selector: node \"%s\" could "
                          "not be read",
                          name);
    if (json_is_null(node))
        return guard_forbid(
            call, "cannot validate project node label selector: node \"%s\" not found", name);
    return selector_has_pairs(wanted, json_at(node, "metadata.labels"))
               ? VERDICT_ALLOW
               : guard_forbid(call, "pod node name conflicts with project node label selector");
}

static enum verdict check_selector(struct guard_call *call, json_t *wanted, bool may_extend)
{
    const json_t *given = json_at(call->object, "spec.nodeSelector");
    const char *key = NULL;
    json_t *value = NULL;
    call->field = "spec.nodeSelector";
    json_object_foreach(wanted, key, value)
        if (json_object_get(given, key) && !json_equal(json_object_get(given, key), value))
            return guard_forbid(
                call, "pod node label selector conflicts with its project node label selector");
    if (!may_extend && !selector_has_pairs(wanted, given))
        return guard_forbid(call,
                            "pod node label selector does not extend project node label selector");
    return check_node(call, wanted);
}

static enum verdict admit(struct guard_call *call, bool may_extend)
{
    const json_t *annotations = json_at(call->namespace, "annotations");
    const char *own = json_string_value(json_object_get(annotations, SELECTOR_ANNOTATION));
    json_auto_t *wanted = NULL;
    struct error err;
    if (json_object_get(annotations, UPSTREAM_ANNOTATION))
        return VERDICT_ALLOW; /* it is upstream's PodNodeSelector that acts there */
    if (!selector_parse_pairs(own ? own : call->settings, &wanted, &err))
        return guard_forbid(call, "annotation " SELECTOR_ANNOTATION " of namespace %s: %s",
                            call->request->namespace, err.text);
    enum verdict verdict = check_selector(call, wanted, may_extend);
    if (verdict == VERDICT_ALLOW && may_extend && json_object_size(wanted) > 0)
        json_object_update(json_open_object(json_at(call->object, "spec"), "nodeSelector"), wanted);
    return verdict;
}

static enum verdict mutate(struct guard_call *call)
{
    return admit(call, true);
}

static enum verdict validate(struct guard_call *call)
{
    return admit(call, false);
}

const struct guard node_environment_guard = {
    .name = "OriginPodNodeEnvironment",
    .rules = (const struct guard_rule[]){{"", "pods", OPERATION_CREATE}, {0}},
    .needs_namespace = true,
    .configure = configure,
    .mutate = mutate,
    .validate = validate,
};
