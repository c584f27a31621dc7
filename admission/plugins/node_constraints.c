/* PodNodeConstraints: only someone who may bind pods to nodes may choose a pod's node. */
#include "admission/plugins/pod.h"
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

static void configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"nodeSelectorLabelBlacklist", TYPE_TEXTS}};
    struct texts *labels = arena_alloc(setup->arena, sizeof *labels);
    struct setting listed;
    if (guard_setup_lacks_config(setup))
        return;
    guard_setup_read(setup, "PodNodeConstraintsConfig", layout, 1, &listed);
    /* An empty list is not the same as none. */
    if (listed.node || node_is(node_get(setup->configuration.node, layout[0].name), NODE_LIST))
        *labels = values_to_texts(setup->arena, &listed.values);
    else
        *labels = texts_of(setup->arena, "kubernetes.io/hostname");
    setup->settings = labels;
}

static bool is_own_mirror_pod(const struct guard_call *call, const char *node)
{
    const json_t *user = call->request->user;
    return *node && object_annotation(call->object, "kubernetes.io/config.mirror") &&
           json_array_has_text(json_at(user, "groups"), "system:nodes") &&
           text_equal(text_after(json_text_at(user, "username"), "system:node:"), node);
}

static enum verdict validate(struct guard_call *call)
{
    struct arena *arena = call->arena;
    const struct texts *labels = call->settings;
    const char *node = json_text_at(call->object, "spec.nodeName");
    struct texts used = {0};
    FOR_EACH(label, labels)
        if (json_object_get(json_at(call->object, "spec.nodeSelector"), *label))
            texts_add(arena, &used, *label);
    if ((*node == '\0' && used.count == 0) || is_own_mirror_pod(call, node))
        return VERDICT_ALLOW;

    struct texts means = texts_of(arena, *node ? "nodeName" : NULL);
    if (used.count > 0)
        texts_add(arena, &means,
                  arena_format(arena, "label(s) [%s]", texts_join(arena, &used, " ")));
    call->field = *node ? "spec.nodeName" : "spec.nodeSelector";
    return guard_forbid_unless(
        call,
        &(struct access){call->request->user, "create", "", "pods/binding",
                         .name = call->request->name},
        arena_format(arena, "node selection by %s is prohibited by policy for your role",
                     texts_join(arena, &means, " and ")));
}

const struct guard node_constraints_guard = {
    .name = "PodNodeConstraints",
    .rules = (const struct guard_rule[]){{"", "pods", OPERATION_CREATE}, {0}},
    .configure = configure,
    .validate = validate,
};
