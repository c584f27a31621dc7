#include "launcher/test_cluster/registry.h"

#include "launcher/state/runtime_folder.h"
#include "launcher/state/state_folder.h"
#include "launcher/test_cluster/cluster_log.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/privacy.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig_merge.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define RECORD_FILE "record.json"
#define FOLDER_TEMPLATE "cluster-XXXXXX"

enum {
    RECORD_VERSION = 1,
    MAX_NAME_LENGTH = 63,
};

enum record_state {
    RECORD_READ,
    RECORD_ABSENT,
    RECORD_NEWER,
};

const char *cluster_file(struct arena *arena, const struct cluster *cluster, const char *name)
{
    return path_resolve(arena, cluster->folder, name);
}

const char *cluster_context(struct arena *arena, const struct cluster *cluster)
{
    return arena_format(arena, "davit-%s", cluster->name);
}

bool cluster_read_name(const char *operand, const char **name)
{
    const char *text = operand ? operand : "default";
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (text[length] != '\0' || length == 0 || length > MAX_NAME_LENGTH || *text == '-' ||
        text_ends(text, "-")) {
        log_error("\"%.80s\" is not a DNS label; a cluster's name is up to 63 lower-case letters, "
                  "digits and inner hyphens",
                  text);
        return false;
    }
    *name = text;
    return true;
}

static const char *copy_text(struct arena *arena, const json_t *record, const char *key)
{
    const char *text = json_text_at(record, key);
    return *text ? arena_copy(arena, text) : NULL;
}

static enum record_state read_record(struct arena *arena, const char *folder,
                                     struct cluster *cluster)
{
    *cluster = (struct cluster){.folder = folder};
    json_auto_t *record = json_load_file(cluster_file(arena, cluster, RECORD_FILE), 0, NULL);
    json_int_t version = json_integer_value(json_at(record, "version"));
    if (version != RECORD_VERSION)
        return version > RECORD_VERSION ? RECORD_NEWER : RECORD_ABSENT;
    cluster->name = copy_text(arena, record, "name");
    cluster->key = copy_text(arena, record, "key");
    cluster->merged_into = copy_text(arena, record, "mergedInto");
    cluster->is_for_exec = json_is_true(json_at(record, "lent"));
    cluster->created_ms = json_integer_value(json_at(record, "createdMs"));
    cluster->pool_size = json_integer_value(json_at(record, "poolSize"));
    cluster->pool_idle_ms = json_integer_value(json_at(record, "poolIdleMs"));
    return RECORD_READ;
}

bool cluster_save(const struct cluster *cluster, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *record =
        json_pack("{s:i, s:s*, s:s, s:s*, s:b, s:I, s:I, s:I}", "version", RECORD_VERSION, "name",
                  cluster->name, "key", cluster->key, "mergedInto", cluster->merged_into, "lent",
                  cluster->is_for_exec, "createdMs", (json_int_t)cluster->created_ms, "poolSize",
                  (json_int_t)cluster->pool_size, "poolIdleMs", (json_int_t)cluster->pool_idle_ms);
    if (!record || (cluster->merged_into && !json_at(record, "mergedInto")))
        return error_set(err, "%s is not a UTF-8 path; name another with --kubeconfig",
                         cluster->merged_into);
    return file_replace(cluster_file(&arena, cluster, RECORD_FILE), json_to_pretty(&arena, record),
                        err);
}

void cluster_remove(const char *folder)
{
    AUTO_ARENA struct arena arena = {0};
    struct cluster cluster;
    struct error err;
    read_record(&arena, folder, &cluster);
    if (cluster.merged_into &&
        !kubeconfig_unmerge(cluster.merged_into, cluster_file(&arena, &cluster, CLUSTER_KUBECONFIG),
                            &err))
        log_warning("context %s stays: %s", cluster_context(&arena, &cluster), err.text);
    if (!file_remove_tree(folder, &err))
        log_warning("%s", err.text);
}

static void sweep(struct arena *arena, const struct cluster *cluster)
{
    if (cluster->merged_into)
        log_warning("removing cluster %s, which has ended: %s", cluster->name,
                    cluster_log_last_error(arena, cluster->folder));
    cluster_remove(cluster->folder);
}

static int compare_ages(const void *left, const void *right)
{
    int64_t gap =
        ((const struct cluster *)left)->created_ms - ((const struct cluster *)right)->created_ms;
    return (gap > 0) - (gap < 0);
}

static bool list(struct registry *registry, bool sweeps, struct error *err)
{
    struct arena *arena = registry->arena;
    struct texts folders = {0};
    if (!file_list(arena, registry->path, &folders, err))
        return false;
    FOR_EACH(folder, &folders) {
        const char *name = strrchr(*folder, '/') + 1;
        struct cluster cluster;
        if (!text_after(name, "cluster-") || strlen(name) != strlen(FOLDER_TEMPLATE))
            continue;
        if (!privacy_check_owner(*folder, err))
            return false;
        enum record_state state = read_record(arena, *folder, &cluster);
        AUTO_CLOSE int lock =
            state == RECORD_NEWER || !sweeps ? -1 : file_lock_folder(*folder, false);
        if (lock >= 0)
            sweep(arena, &cluster);
        else if (state == RECORD_READ)
            LIST_APPEND(arena, registry, cluster);
    }
    if (registry->count > 1)
        qsort(registry->items, registry->count, sizeof *registry->items, compare_ages);
    return true;
}

/* Whoever closes it removes it if it is empty, so it may be gone by the time that we get the lock.
 */
static bool take_lock(struct registry *registry, const char *path, bool is_temporary,
                      struct error *err)
{
    for (int attempt = 0; attempt < 100; attempt++) {
        if ((is_temporary &&
             !runtime_prepare_base(folders_runtime(registry->arena, registry->settings), err)) ||
            !file_make_folders(path, 0700, err) || !privacy_ensure(path, err))
            continue;
        registry->lock = file_lock_folder(path, true);
        if (registry->lock >= 0)
            return true;
        error_write_system(err, "lock %s", path);
    }
    return false;
}

static bool enter(struct registry *registry, struct arena *arena,
                  const struct folder_settings *settings, struct error *err)
{
    const char *state = folders_state(arena, settings);
    const char *path =
        state ? path_resolve(arena, state, CLUSTERS_FOLDER)
              : path_resolve(arena, folders_runtime(arena, settings).path, "davit-clusters");
    *registry = (struct registry){.arena = arena, .settings = settings};
    if ((state && !state_folder_check(state, true, err)) || !take_lock(registry, path, !state, err))
        return error_set(err, "state folder: %s; choose another with --state-dir", err->text);
    registry->path = path;
    return true;
}

bool registry_open(struct registry *registry, struct arena *arena,
                   const struct folder_settings *settings, struct error *err)
{
    return enter(registry, arena, settings, err) && list(registry, true, err);
}

bool registry_peek(struct registry *registry, struct arena *arena,
                   const struct folder_settings *settings, struct error *err)
{
    bool was_read = enter(registry, arena, settings, err) && list(registry, false, err);
    registry_close(registry);
    return was_read;
}

void registry_close(struct registry *registry)
{
    if (!registry->path)
        return;
    struct runtime_base base = folders_runtime(registry->arena, registry->settings);
    if (rmdir(registry->path) == 0 && base.is_ours)
        rmdir(base.path);
    /* Not just closed, because a daemon that has only now been forked shares it. */
    flock(registry->lock, LOCK_UN);
    file_close(&registry->lock);
    registry->path = NULL;
}

bool registry_read(struct registry *registry, struct arena *arena,
                   const struct folder_settings *settings, struct error *err)
{
    bool was_read = registry_open(registry, arena, settings, err);
    registry_close(registry);
    return was_read;
}

struct cluster *registry_find(const struct registry *registry, const char *name)
{
    FOR_EACH(cluster, registry)
        if (text_equal(cluster->name, name))
            return cluster;
    return NULL;
}

bool registry_require(const struct registry *registry, const char *name, struct cluster **cluster,
                      struct error *err)
{
    struct texts names = {0};
    FOR_EACH(known, registry)
        if (known->name)
            texts_add(registry->arena, &names, known->name);
    *cluster = registry_find(registry, name);
    return *cluster ||
           error_set(err, "no cluster is named %s%s", name,
                     spelling_suggest(registry->arena, &names, name, "; see `davit ls`"));
}

bool registry_add(const struct registry *registry, struct cluster *cluster, int *lock,
                  struct error *err)
{
    char *folder = arena_format(registry->arena, "%s/" FOLDER_TEMPLATE, registry->path);
    if (!mkdtemp(folder))
        return error_system(err, "make a folder in %s", registry->path);
    cluster->folder = folder;
    cluster->created_ms = clock_wall_ms();
    *lock = file_lock_folder(folder, false);
    return *lock >= 0 ? cluster_save(cluster, err) : error_system(err, "lock %s", folder);
}
