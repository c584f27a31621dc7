#include "flags/config_file.h"

#include "flags/setting.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/texts.h"

#include <string.h>

static const char *const api_versions[KIND_COUNT] = {
    [KIND_MASTER] = "v1",
    [KIND_KUBE] = "kubecontrolplane.config.openshift.io/v1",
};

static const char kinds_wanted[] = "it must be MasterConfig or KubeAPIServerConfig";

static bool has_kind(const struct node *root, const char *kind)
{
    return text_equal_any_case(node_text(node_get(root, "kind")), kind);
}

void config_file_report_slips(struct findings *findings, const struct documents *documents)
{
    FOR_EACH(each, &documents->repeats) {
        const struct repeat *repeat = *each;
        const char *file = repeat->later.value->source->name;
        const char *key = arena_format(findings->arena, "%.200s", repeat->later.key);
        setting_report_repeat(findings,
                              &(struct setting){.origin = {file, repeat->earlier.line, key},
                                                .node = repeat->earlier.value},
                              &(struct setting){.origin = {file, repeat->later.line, key},
                                                .node = repeat->later.value});
    }
    FOR_EACH(stray, &documents->lookalikes)
        findings_add(findings, FATE_INVALID,
                     (struct origin){stray->node->source->name, stray->node->line, NULL},
                     STRAY_CHARACTER_FORMAT ", or quote the text", stray->name);
}

static bool take_root(struct findings *findings, const struct documents *documents,
                      const struct node **root, struct error *err)
{
    config_file_report_slips(findings, documents);
    return document_single(documents, root, err);
}

/* The entry of a ConfigMap's data that holds the config: the usual name, the only one that
 * mentions a kind, or the only one there is. */
static const struct node *find_config_entry(const struct node *data)
{
    static const char *const usual[] = {"config.yaml", "master-config.yaml", "config.json"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (node_text(node_get(data, usual[i])))
            return node_get(data, usual[i]);
    if (!node_is(data, NODE_MAPPING))
        return NULL;
    const struct node *found = NULL;
    size_t count = 0;
    FOR_EACH(member, data) {
        const char *text = node_text(member->value);
        if (text && (data->count == 1 || strstr(text, config_kind_name(KIND_MASTER)) ||
                     strstr(text, config_kind_name(KIND_KUBE)))) {
            found = member->value;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

static bool unwrap_config_map(struct findings *findings, const struct node **root,
                              struct error *err)
{
    const struct node *map = *root;
    const struct node *items = node_get(map, "items");
    if (has_kind(map, "List") && node_is(items, NODE_LIST) && items->count == 1)
        map = items->items[0].value;
    if (!has_kind(map, "ConfigMap"))
        return true;
    const struct node *entry = find_config_entry(node_get(map, "data"));
    if (!entry)
        return error_set(err,
                         "%s:%d: data: cannot tell which entry of this ConfigMap is the config; "
                         "name it config.yaml",
                         map->source->name, map->line);
    struct document_text text = {entry->source, entry->text, strlen(entry->text),
                                 .container = entry};
    struct documents documents;
    return document_parse(findings->arena, &text, &documents, err) &&
           take_root(findings, &documents, root, err);
}

static bool read_kind(struct arena *arena, const struct node *root, enum config_kind *kind,
                      struct error *err)
{
    const char *file = root->source->name;
    const struct node *name = node_get(root, "kind");
    if (node_is_empty(name) && *kind == KIND_COUNT)
        return error_set(err, "%s:%d: kind: missing; %s", file, root->line, kinds_wanted);
    if (node_is_empty(name))
        return true;

    struct texts kinds = {0};
    for (enum config_kind candidate = 0; candidate < KIND_COUNT; candidate++) {
        texts_add(arena, &kinds, config_kind_name(candidate));
        if (!has_kind(root, config_kind_name(candidate)))
            continue;
        const struct node *version = node_get(root, "apiVersion");
        if (!node_is_empty(version) && !text_equal(node_text(version), api_versions[candidate]))
            return error_set(err, "%s:%d: apiVersion: for a %s it must be %s", file, version->line,
                             config_kind_name(candidate), api_versions[candidate]);
        *kind = candidate;
        return true;
    }
    const char *given = node_text(name) ? node_text(name) : node_describe(name);
    return error_set(err, "%s:%d: kind: is %.80s; %s%s", file, name->line, given, kinds_wanted,
                     spelling_suggest(arena, &kinds, given, ""));
}

bool config_file_read(struct findings *findings, const char *path, enum config_kind *kind,
                      const struct node **root, struct error *err)
{
    struct documents documents;
    const struct node *found = NULL;
    if (!document_read(findings->arena, path, &documents, err) ||
        !take_root(findings, &documents, &found, err) || !unwrap_config_map(findings, &found, err))
        return false;
    if (!found && *kind == KIND_COUNT)
        return error_set(err, "%s:1: the config is empty; `davit init DIR` writes one",
                         text_equal(path, "-") ? "standard input" : path);
    if (found && found->kind != NODE_MAPPING)
        return error_set(err, "%s:%d: the file holds %s; a config is a mapping with a kind",
                         found->source->name, found->line, node_describe(found));
    if (found && !read_kind(findings->arena, found, kind, err))
        return false;
    *root = found;
    return true;
}
