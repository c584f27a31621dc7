#include "launcher/admit/expansion.h"

#include "launcher/admit/kinds.h"
#include "launcher/admit/template.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

/* Takes over `head`, which is the object without the one member that keeps its place in the file.
 */
static void add_object(struct arena *arena, json_t *head, const struct node *entry, const char *key,
                       struct manifests *manifests)
{
    json_auto_t *owned = head;
    const struct node *node = node_from_json(arena, owned, entry);
    const struct node *member = key ? node_get(entry, key) : NULL;
    manifests_add_node(arena, member ? node_with(arena, node, key, member) : node, manifests);
}

/* `scope` is "" or "Cluster". */
static void add_permissions(struct arena *arena, const struct node *list, const char *scope,
                            struct manifests *manifests)
{
    for (size_t i = 0; list && i < list->count; i++) {
        const struct node *entry = list->items[i].value;
        const char *name = arena_format(arena, "davit:permission-%zu", manifests->count);
        add_object(arena,
                   json_pack("{s:s, s:s+, s:{s:s}}", "apiVersion", RBAC_VERSION, "kind", scope,
                             "Role", "metadata", "name", name),
                   entry, "rules", manifests);
        add_object(arena,
                   json_pack("{s:s, s:s+, s:{s:s}, s:{s:s+, s:s}, s:[{s:s, s:s?, s:s}]}",
                             "apiVersion", RBAC_VERSION, "kind", scope, "RoleBinding", "metadata",
                             "name", name, "roleRef", "kind", scope, "Role", "name", name,
                             "subjects", "kind", "ServiceAccount", "name",
                             node_text(node_get(entry, "serviceAccountName")), "namespace",
                             "default"),
                   entry, NULL, manifests);
    }
}

/* As the Operator Lifecycle Manager does, which ignores the namespace that the file names. */
static bool expand_operator(struct arena *arena, const struct node *operator,
                            struct manifests * manifests, struct error *err)
{
    const struct node *install = node_get(node_get(node_get(operator, "spec"), "install"), "spec");
    const struct node *deployments = node_get(install, "deployments");
    if (!node_is(deployments, NODE_LIST))
        return error_set(err, "spec.install.spec.deployments is not a list; check its indentation");
    add_permissions(arena, node_get(install, "permissions"), "", manifests);
    add_permissions(arena, node_get(install, "clusterPermissions"), "Cluster", manifests);
    FOR_EACH(entry, deployments)
        add_object(arena,
                   json_pack("{s:s, s:s, s:{s:s?}}", "apiVersion", "apps/v1", "kind", "Deployment",
                             "metadata", "name", node_text(node_get(entry->value, "name"))),
                   entry->value, "spec", manifests);
    return true;
}

struct expander {
    struct arena *arena;
    const struct expansion_settings *settings;
    struct manifests *result;
    struct weight spent; /* on Templates */
};

static void expand(struct expander *expander, const struct manifest *manifest, bool is_nested)
{
    struct arena *arena = expander->arena;
    struct manifests *result = expander->result;
    const struct known_kind *kind = kind_find(manifest->api_version, manifest->kind);
    const struct known_kind *meant = kind ? NULL : kind_find_meant(manifest);
    struct manifests parts = {.takes_generated_names = true};
    const struct node *objects = NULL;
    struct error err = {0};
    if (texts_has(&expander->settings->skipped_kinds, manifest->kind))
        return;
    if (meant)
        error_write(&err,
                    "OpenShift has no kind %.100s in %.100s; write kind %s, with apiVersion %s",
                    manifest->kind, manifest->api_version, meant->name, meant->api_version);
    else if (kind && text_equal(kind->name, "ClusterServiceVersion"))
        (void)expand_operator(arena, manifest->node, result, &err);
    else if (!kind || !text_equal(kind->name, "Template"))
        LIST_APPEND(arena, result, *manifest);
    else if (is_nested)
        error_write(&err, "a Template inside another cannot be judged; give it a file of its own");
    else if (template_process(arena, manifest->node, &expander->settings->parameters,
                              &expander->spent, &objects, &err))
        manifests_add_node(arena, objects, &parts);
    if (manifests_are_overfull(&parts))
        error_write(&err, "over the limit of 100,000 objects; split it");
    if (*err.text)
        texts_add(arena, &result->problems,
                  arena_format(arena, "%s: %s", manifest->label, err.text));
    FOR_EACH(problem, &parts.problems)
        texts_add(arena, &result->problems, *problem);
    FOR_EACH(part, &parts)
        expand(expander, part, true);
}

void expand_manifests(struct arena *arena, const struct expansion_settings *settings,
                      struct manifests *manifests)
{
    const struct manifests given = *manifests;
    struct expander expander = {arena, settings, .result = manifests};
    manifests->items = NULL;
    manifests->count = 0;
    FOR_EACH(manifest, &given)
        if (!manifests_are_overfull(manifests))
            expand(&expander, manifest, false);
}
