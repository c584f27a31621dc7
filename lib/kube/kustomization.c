#include "lib/kube/kustomization.h"

#include "lib/base/document.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/table.h"
#include "lib/base/text.h"

#include <string.h>

bool kustomization_is_named(const char *path)
{
    const char *name = basename(path);
    return text_equal(name, "kustomization.yaml") || text_equal(name, "kustomization.yml") ||
           text_equal(name, "Kustomization");
}

/* kubebuilder writes these, and leaves the lines that would name them commented out. */
static bool is_own_by_convention(const char *path)
{
    const char *name = basename(path);
    return kustomization_is_named(path) || text_equal(name, "kustomizeconfig.yaml") ||
           text_equal(name, "patches") || text_ends(name, "_patch.yaml") ||
           text_ends(name, "-patch.yaml");
}

static bool names_objects(const char *field)
{
    return text_equal(field, "resources") || text_equal(field, "bases") ||
           text_equal(field, "components") || text_equal(field, "crds");
}

/* A generator's file may be written as KEY=PATH. */
static void add_paths(struct arena *arena, const struct node *node, struct texts *paths)
{
    const char *text = node_text(node);
    if (text_is_set(text))
        texts_add(arena, paths,
                  path_resolve(arena, node->source->folder,
                               strchr(text, '=') ? strchr(text, '=') + 1 : text));
    FOR_EACH(member, node)
        add_paths(arena, member->value, paths);
}

bool kustomization_list_inputs(struct arena *arena, const char *path, struct texts *inputs)
{
    struct documents documents = {0};
    struct error err;
    (void)document_read(arena, path, &documents, &err); /* its build says what is wrong */
    FOR_EACH(root, &documents.roots)
        FOR_EACH(field, *root)
            if (names_objects(field->key))
                add_paths(arena, field->value, inputs);
    return documents.roots.count > 0 &&
           text_equal(node_text(node_get(documents.roots.items[0], "kind")), "Component");
}

const char *kustomization_list_own(struct arena *arena, const struct texts *entries,
                                   struct texts *own, struct texts *warnings)
{
    const char *path = NULL;
    FOR_EACH(entry, entries)
        if (kustomization_is_named(*entry) && file_is_regular(*entry))
            path = *entry;
    if (!path)
        return NULL;

    struct documents documents = {0};
    struct texts objects = {0};
    struct texts others = {0};
    struct error err;
    if (!document_read(arena, path, &documents, &err))
        texts_add(arena, warnings,
                  arena_format(arena, "%s; so its patches may be taken for objects", err.text));
    FOR_EACH(stray, &documents.lookalikes)
        texts_add(arena, warnings,
                  arena_format(arena, "%s:%d: " STRAY_CHARACTER_FORMAT, path, stray->node->line,
                               stray->name));
    FOR_EACH(root, &documents.roots)
        FOR_EACH(field, *root)
            add_paths(arena, field->value, names_objects(field->key) ? &objects : &others);

    struct table wanted = {0};
    FOR_EACH(object, &objects)
        table_put(arena, &wanted, file_stamp(arena, *object), &wanted);
    FOR_EACH(other, &others)
        if (file_is_regular(*other) && !table_get(&wanted, file_stamp(arena, *other)))
            texts_add(arena, own, *other);
    FOR_EACH(entry, entries)
        if (is_own_by_convention(*entry) && !table_get(&wanted, file_stamp(arena, *entry)))
            texts_add(arena, own, *entry);
    return path;
}
