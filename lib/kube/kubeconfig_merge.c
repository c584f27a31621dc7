#include "lib/kube/kubeconfig_merge.h"

#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/emit.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    LOCK_TIMEOUT_MS = 10000
};

static const char *const sections[] = {"clusters", "contexts", "users"};

const char *kubeconfig_target(struct arena *arena, const char *given)
{
    struct texts paths = kubeconfig_paths(arena, given);
    FOR_EACH(path, &paths)
        if (file_is_regular(*path) || path == &paths.items[paths.count - 1])
            return path_absolute(arena, *path);
    return NULL;
}

bool kubeconfig_load_to_edit(struct arena *arena, const char *path, const struct node **root,
                             struct error *err)
{
    struct documents documents;
    if (!kubeconfig_load(arena, path, &documents, root, err))
        return false;
    /* Writing it back would lose one of the two. */
    return documents.repeats.count == 0 || error_set(err, "%s:%d: this key is repeated; keep one",
                                                     path, documents.repeats.items[0]->later.line);
}

/* `entry` takes the place of all of that name, or else goes last. It may be NULL. */
static const struct node *replace_entry(struct arena *arena, const struct node *root,
                                        const char *section, const char *name,
                                        const struct node *entry)
{
    const struct node *old = node_get(root, section);
    struct node *list = arena_alloc(arena, sizeof *list);
    list->kind = NODE_LIST;
    for (size_t i = 0; old && i < old->count; i++) {
        const struct node *item = old->items[i].value;
        item = text_equal(node_text(node_get(item, "name")), name) ? STEAL(entry) : item;
        if (item)
            LIST_APPEND(arena, list, {.value = item});
    }
    if (entry)
        LIST_APPEND(arena, list, {.value = entry});
    return node_with(arena, root, section, list);
}

const struct node *kubeconfig_with(struct arena *arena, const struct node *root,
                                   const struct node *ours)
{
    const struct node *name = node_get(ours, "current-context");
    if (!root)
        return ours;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct node *entry = kubeconfig_entry(ours, sections[i], name->text);
        /* A context keeps what the user added, such as a namespace. Old credentials must go. */
        if (text_equal(sections[i], "contexts"))
            entry = node_merge(arena, kubeconfig_entry(root, sections[i], name->text), entry);
        root = replace_entry(arena, root, sections[i], name->text, entry);
    }
    return node_with(arena, root, "current-context", name);
}

static const char *authority_of(const struct node *root, const char *name)
{
    return node_text(node_get(node_get(kubeconfig_entry(root, "clusters", name), "cluster"),
                              "certificate-authority-data"));
}

const struct node *kubeconfig_without(struct arena *arena, const struct node *root,
                                      const struct node *ours)
{
    static const struct node none = {.kind = NODE_SCALAR, .style = STYLE_QUOTED, .text = ""};
    const char *name = node_text(node_get(ours, "current-context"));
    if (!name || (kubeconfig_entry(root, "clusters", name) &&
                  !text_equal(authority_of(root, name), authority_of(ours, name))))
        return root;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (kubeconfig_entry(root, sections[i], name))
            root = replace_entry(arena, root, sections[i], name, NULL);
    bool is_current = text_equal(node_text(node_get(root, "current-context")), name);
    return is_current ? node_with(arena, root, "current-context", &none) : root;
}

static bool take_lock(const char *lock, struct error *err)
{
    struct backoff backoff = {.first_ms = 2, .max_ms = 100};
    int64_t deadline_ms = clock_now_ms() + LOCK_TIMEOUT_MS;
    for (;;) {
        AUTO_CLOSE int fd = open(lock, O_CREAT | O_EXCL | O_CLOEXEC, 0);
        if (fd >= 0)
            return true;
        /* Where nobody can make the lock, no kubectl can be writing. */
        if (errno == EROFS || errno == EACCES)
            return true;
        if (errno != EEXIST)
            return error_system(err, "create %s", lock);
        if (clock_now_ms() > deadline_ms)
            return error_set(err, "%s has been there for %d s; remove it if no kubectl is running",
                             lock, LOCK_TIMEOUT_MS / 1000);
        poll(NULL, 0, (int)backoff_next_ms(&backoff));
    }
}

static bool rewrite(const char *path, const char *own_path, __typeof__(kubeconfig_with) *edit,
                    struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *lock = arena_format(&arena, "%s.lock", path);
    const struct node *ours = NULL;
    const struct node *root = NULL;
    if (!kubeconfig_load_to_edit(&arena, own_path, &ours, err) ||
        !file_make_folders(path_folder(&arena, path), 0700, err) || !take_lock(lock, err))
        return false;
    bool is_done = kubeconfig_load_to_edit(&arena, path, &root, err);
    const struct node *edited = is_done && ours ? edit(&arena, root, ours) : root;
    is_done = is_done && (edited == root || file_rewrite(path, emit_node(&arena, edited), err));
    unlink(lock);
    return is_done;
}

bool kubeconfig_merge(const char *path, const char *own_path, struct error *err)
{
    return rewrite(path, own_path, kubeconfig_with, err);
}

bool kubeconfig_unmerge(const char *path, const char *own_path, struct error *err)
{
    return !file_is_regular(path) || rewrite(path, own_path, kubeconfig_without, err);
}
