#include "lib/kube/manifest.h"

#include "lib/base/document.h"
#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/kube/kustomization.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    DEEPEST_FOLDER = 8,
    MAX_WARNINGS = 1000,
    MAX_VALUES = 10000000,
    MAX_OBJECTS = 100000, /* with those that were left out */
};

static const char *find_missing_part(const struct manifest *manifest)
{
    if (!text_is_set(manifest->api_version))
        return "apiVersion";
    if (!text_is_set(manifest->kind))
        return "kind";
    return text_is_set(manifest->name) ? NULL : "metadata.name";
}

bool manifests_are_overfull(const struct manifests *manifests)
{
    return manifests->count + manifests->problems.count > MAX_OBJECTS ||
           manifests->values > MAX_VALUES;
}

/* The API leaves the kind out of each item of a PodList, and the like. */
static const struct node *complete_item(struct arena *arena, const struct node *list,
                                        const struct node *item)
{
    const struct node *kind = node_get(list, "kind");
    const struct node *version = node_get(list, "apiVersion");
    if (!kind || !version || text_equal(kind->text, "List") || item->kind != NODE_MAPPING ||
        node_get(item, "kind") || node_get(item, "apiVersion"))
        return item;
    struct node *own = arena_alloc(arena, sizeof *own);
    *own = *kind;
    own->text = arena_slice(arena, kind->text, strlen(kind->text) - strlen("List"));
    return node_with(arena, node_with(arena, item, "kind", own), "apiVersion", version);
}

static bool has_other_name(const struct node *metadata, const struct node *later)
{
    static const char *const keys[] = {"name", "generateName", "namespace"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (node_is_lost(node_get(metadata, keys[i]), node_get(later, keys[i])))
            return true;
    return false;
}

/* A repeated key that shows two objects to have run into one, or NULL. One that only gives a part
 * of the same object twice is left to Helm's rule, by which the last counts. */
static const struct repeat *find_lost_object(const struct node *node)
{
    const struct repeat *loss = NULL;
    bool has_two_objects = false;
    for (const struct repeat *repeat = node->repeats; repeat; repeat = repeat->next) {
        const char *key = repeat->later.key;
        bool loses = node_is_lost(repeat->earlier.value, repeat->later.value);
        loss = loses ? repeat : loss;
        has_two_objects = has_two_objects || text_equal(key, "kind") ||
                          (loses && text_equal(key, "items")) ||
                          (text_equal(key, "metadata") &&
                           has_other_name(repeat->earlier.value, repeat->later.value));
    }
    return has_two_objects ? loss : NULL;
}

void manifests_add_node(struct arena *arena, const struct node *node, struct manifests *manifests)
{
    if (manifests_are_overfull(manifests))
        return;
    const struct repeat *loss = find_lost_object(node);
    if (loss) {
        texts_add(arena, &manifests->problems,
                  arena_format(arena,
                               "%s:%d: %.100s repeats line %d, so an object is lost; put a line of "
                               "--- between two objects, or a dash before each item of a list",
                               node->source->name, loss->later.line, loss->later.key,
                               loss->earlier.line));
        return;
    }
    const struct node *metadata = node_get(node, "metadata");
    const char *namespace = node_text(node_get(metadata, "namespace"));
    struct manifest manifest = {
        .node = node,
        .api_version = node_text(node_get(node, "apiVersion")),
        .kind = node_text(node_get(node, "kind")),
        .name = node_text(node_get(metadata, "name")),
        .namespace = text_is_set(namespace) ? namespace : NULL,
    };
    if (!manifest.name && manifests->takes_generated_names)
        manifest.name = node_text(node_get(metadata, "generateName"));
    const struct node *list = node;
    if (manifest.kind && text_ends(manifest.kind, "List") && node_get(node, "items"))
        list = node_get(node, "items");
    if (list->kind == NODE_LIST || list->kind == NODE_NULL) {
        FOR_EACH(item, list)
            manifests_add_node(arena, complete_item(arena, node, item->value), manifests);
        return;
    }
    manifest.label = arena_format(
        arena, "%s:%d: %.100s%s%.100s%s%.300s", node->source->name, node->line,
        manifest.kind ? manifest.kind : "object", manifest.name ? " " : "",
        manifest.name && namespace ? namespace : "", manifest.name && manifest.namespace ? "/" : "",
        manifest.name ? manifest.name : "");
    const char *missing = find_missing_part(&manifest);
    if (missing && node_get(node, "Pulled"))
        texts_add(arena, &manifests->problems,
                  arena_format(arena,
                               "%s:%d: Helm's `Pulled:` and `Digest:` lines are not an object, and "
                               "kubectl refuses them too; remove them, or run `helm pull` first",
                               node->source->name, node->line));
    else if (missing)
        texts_add(arena, &manifests->problems,
                  arena_format(arena, "%s: has no %s; add it", manifest.label, missing));
    else
        LIST_APPEND(arena, manifests, manifest);
}

static void add_documents(struct arena *arena, const struct documents *documents,
                          struct manifests *manifests)
{
    size_t known_problems = manifests->problems.count;
    FOR_EACH(root, &documents->roots)
        manifests_add_node(arena, *root, manifests);
    /* Two objects that have run into one repeat most of their keys, and the problem says it all. */
    FOR_EACH(repeat, &documents->repeats)
        if (manifests->problems.count == known_problems && manifests->warnings.count < MAX_WARNINGS)
            texts_add(arena, &manifests->warnings,
                      arena_format(arena, "%s:%d: %.100s is repeated; only the last counts",
                                   (*repeat)->later.value->source->name, (*repeat)->later.line,
                                   (*repeat)->later.key));
    FOR_EACH(stray, &documents->lookalikes)
        if (manifests->warnings.count < MAX_WARNINGS)
            texts_add(arena, &manifests->warnings,
                      arena_format(arena, "%s:%d: " STRAY_CHARACTER_FORMAT,
                                   stray->node->source->name, stray->node->line, stray->name));
}

/* A syntax error in one document must not cost the others, so each is then parsed by itself. */
static void add_each_document(struct arena *arena, const char *path, struct manifests *manifests)
{
    AUTO_BUFFER struct buffer content = {0};
    struct source *source = arena_alloc(arena, sizeof *source);
    *source = (struct source){path, "/"};
    struct node above = {.style = STYLE_LITERAL};
    struct weight spent = {0};
    struct error err;
    if (!file_read(path, &content, &err))
        return;
    for (const char *start = buffer_text(&content);
         *start && !document_is_too_heavy(spent) && !manifests_are_overfull(manifests);) {
        const char *end = strstr(start, "\n---");
        struct document_text text = {
            source, start,  end ? (size_t)(end + 1 - start) : strlen(start),
            &above, &spent, .merges_in_order = true};
        struct documents documents = {0};
        if (!document_parse(arena, &text, &documents, &err))
            texts_add(arena, &manifests->problems, arena_copy(arena, err.text));
        add_documents(arena, &documents, manifests);
        for (size_t i = 0; i < text.length; i++)
            above.line += *start++ == '\n';
    }
    manifests->values += spent.nodes;
}

static void add_file(struct arena *arena, const char *path, struct manifests *manifests)
{
    struct documents documents = {0};
    struct error err;
    size_t known_problems = manifests->problems.count;
    struct weight spent = {0};
    bool parsed = document_read_manifests(arena, path, &spent, &documents, &err);
    manifests->values += parsed ? spent.nodes : 0;
    add_documents(arena, &documents, manifests);
    if (!parsed && file_is_regular(path) && !document_is_too_heavy(spent))
        add_each_document(arena, path, manifests);
    if (!parsed && manifests->problems.count == known_problems)
        texts_add(arena, &manifests->problems, arena_copy(arena, err.text));
}

void manifests_add_text(struct arena *arena, const char *name, const char *text,
                        struct manifests *manifests)
{
    struct source *source = arena_alloc(arena, sizeof *source);
    *source = (struct source){name, "/"};
    struct documents documents = {0};
    struct weight spent = {0};
    struct error err;
    if (!document_parse(arena,
                        &(struct document_text){source, text, strlen(text), NULL, &spent,
                                                .merges_in_order = true},
                        &documents, &err))
        texts_add(arena, &manifests->problems, arena_copy(arena, err.text));
    manifests->values += spent.nodes;
    add_documents(arena, &documents, manifests);
}

static bool has_file(const char *folder, const char *name)
{
    AUTO_FREE char *path = memory_format("%s/%s", folder, name);
    return file_is_regular(path);
}

/* Returns whether there is nothing in the folder to read. An operator's bundle describes itself in
 * metadata/. */
static bool list_unbuilt(struct arena *arena, const char *folder, const struct texts *paths,
                         struct unbuilt *unbuilt, bool *is_in_kustomization)
{
    FOR_EACH(path, paths) {
        if (kustomization_is_named(*path)) {
            texts_add(arena, &unbuilt->kustomizations, *path);
            *is_in_kustomization = true;
            return false;
        }
    }
    bool is_chart = has_file(folder, "Chart.yaml");
    if (is_chart)
        texts_add(arena, &unbuilt->charts, folder);
    return is_chart || (text_ends(folder, "/metadata") && has_file(folder, "annotations.yaml"));
}

static void mark_kustomize_files(struct arena *arena, const struct texts *paths,
                                 struct table *passed, struct manifests *manifests)
{
    struct texts own = {0};
    const char *kustomization = kustomization_list_own(arena, paths, &own, &manifests->warnings);
    if (!manifests->kustomization)
        manifests->kustomization = kustomization;
    FOR_EACH(path, &own)
        if (*file_stamp(arena, *path))
            table_put(arena, passed, file_stamp(arena, *path), passed);
}

/* Links can lead to one folder by many ways, or in a loop. It is read once. `passed` has the stamps
 * of the folders that have been, and of all that is not to be read. */
static void add_folder(struct arena *arena, const char *folder, int depth, bool is_in_kustomization,
                       struct table *passed, struct manifests *manifests)
{
    struct texts paths = {0};
    struct error err;
    const char *stamp = file_stamp(arena, folder);
    if (table_get(passed, stamp))
        return;
    table_put(arena, passed, stamp, passed);
    if (depth > DEEPEST_FOLDER)
        error_write(&err, "%s: past the limit of %d folders deep; move its files up", folder,
                    DEEPEST_FOLDER);
    if (depth > DEEPEST_FOLDER || !file_list(arena, folder, &paths, &err))
        texts_add(arena, &manifests->problems, arena_copy(arena, err.text));
    if (manifests->unbuilt &&
        list_unbuilt(arena, folder, &paths, manifests->unbuilt, &is_in_kustomization))
        return;
    if (manifests->skips_kustomize)
        mark_kustomize_files(arena, &paths, passed, manifests);
    FOR_EACH(path, &paths) {
        bool is_manifest =
            (text_ends(*path, ".yaml") || text_ends(*path, ".yml") || text_ends(*path, ".json")) &&
            !table_get(passed, file_stamp(arena, *path));
        if (file_is_folder(*path))
            add_folder(arena, *path, depth + 1, is_in_kustomization, passed, manifests);
        else if (manifests->unbuilt && text_ends(*path, ".tgz") && !is_in_kustomization)
            texts_add(arena, &manifests->unbuilt->charts, *path);
        else if (is_manifest && is_in_kustomization)
            texts_add(arena, &manifests->unbuilt->files, *path);
        else if (is_manifest && file_is_pipe(*path))
            texts_add(
                arena, &manifests->problems,
                arena_format(arena, "%s: a pipe is not read from a folder; name it itself", *path));
        else if (is_manifest && !manifests_are_overfull(manifests))
            add_file(arena, *path, manifests);
    }
}

bool manifests_read(struct arena *arena, const char *path, struct manifests *manifests,
                    struct error *err)
{
    if (!text_equal(path, "-") && access(path, R_OK) != 0)
        return error_set(err, "read %s: %s; name a file or a folder", path, strerror(errno));
    if (file_is_folder(path))
        add_folder(arena, path, 0, false, &(struct table){0}, manifests);
    else if (manifests->skips_kustomize && kustomization_is_named(path))
        texts_add(arena, &manifests->problems,
                  arena_format(arena, "%s: not a manifest; " KUSTOMIZATION_REMEDY, path));
    else
        add_file(arena, path, manifests);
    if (!manifests_are_overfull(manifests))
        return true;
    *manifests = (struct manifests){0};
    return error_set(err,
                     "%s: over the limit of 100,000 objects or ten million values; split it, or "
                     "apply the rest with kubectl",
                     path);
}

json_t *manifest_to_json(const struct manifest *manifest)
{
    static const char *const added[] = {"creationTimestamp", "generation", "managedFields",
                                        "resourceVersion",   "selfLink",   "uid"};
    json_t *object = node_to_kubectl_json(manifest->node);
    for (size_t i = 0; i < COUNT_OF(added); i++)
        json_object_del(json_object_get(object, "metadata"), added[i]);
    return object;
}
