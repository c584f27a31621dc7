#include "launcher/get/targets.h"

#include "launcher/test_cluster/registry.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/spelling.h"
#include "lib/base/table.h"
#include "lib/base/text.h"

#include <unistd.h>

struct chooser {
    struct arena *arena;
    const struct target_settings *settings;
    struct sources *sources;
    struct registry registry;
    struct kubeconfigs files;
    bool has_files;
    struct table merged; /* the kubeconfigs that `up` added to, by path; each is read once */
};

/* Only when needed, so that a spoilt kubeconfig does not hide the test clusters. */
static bool load_files(struct chooser *chooser, struct error *err)
{
    struct texts paths = kubeconfig_paths(chooser->arena, chooser->settings->kubeconfig);
    chooser->has_files =
        chooser->has_files || kubeconfigs_load(chooser->arena, paths, &chooser->files, err);
    return chooser->has_files;
}

static bool read_file(struct arena *arena, const char *path, const char *name,
                      struct kubeconfig_context *access, struct error *err)
{
    struct kubeconfigs files;
    return kubeconfigs_load(arena, texts_of(arena, path), &files, err) &&
           kubeconfigs_read_context(arena, &files, name, access, err);
}

static bool is_running(struct arena *arena, const struct cluster *cluster)
{
    return cluster->name && file_is_regular(cluster_file(arena, cluster, CLUSTER_KUBECONFIG));
}

/* One that cannot be read is empty. */
static const struct kubeconfigs *load_merged(struct chooser *chooser, const char *path)
{
    struct arena *arena = chooser->arena;
    struct kubeconfigs *files = table_get(&chooser->merged, path);
    struct error err;
    if (files)
        return files;
    files = arena_alloc(arena, sizeof *files);
    (void)kubeconfigs_load(arena, texts_of(arena, path), files, &err);
    table_put(arena, &chooser->merged, path, files);
    return files;
}

static bool read_test_cluster(struct chooser *chooser, const struct cluster *cluster,
                              struct kubeconfig_context *access, struct error *err)
{
    struct arena *arena = chooser->arena;
    const char *context = cluster_context(arena, cluster);
    struct kubeconfig_context merged;
    if (!is_running(arena, cluster))
        return error_set(err, "it is still starting");
    if (!read_file(arena, cluster_file(arena, cluster, CLUSTER_KUBECONFIG), context, access, err))
        return false;
    /* The user may have set a namespace there. */
    if (cluster->merged_into &&
        kubeconfigs_read_context(arena, load_merged(chooser, cluster->merged_into), context,
                                 &merged, err))
        access->namespace = merged.namespace;
    return true;
}

static bool read_named(struct chooser *chooser, const char *name, struct kubeconfig_context *access,
                       struct error *err)
{
    struct arena *arena = chooser->arena;
    const struct cluster *cluster = registry_find(&chooser->registry, name);
    bool prefers_context = chooser->settings->kubeconfig || chooser->settings->context;
    if ((!cluster || prefers_context) && !load_files(chooser, err))
        return false;
    struct texts known = kubeconfigs_contexts(arena, &chooser->files);
    if (cluster && !(prefers_context && texts_has(&known, name)))
        return read_test_cluster(chooser, cluster, access, err);
    if (texts_has(&known, name))
        return kubeconfigs_read_context(arena, &chooser->files, name, access, err);
    FOR_EACH(other, &chooser->registry)
        if (other->name)
            texts_add(arena, &known, other->name);
    return error_set(
        err, "no test cluster or context has this name%s",
        spelling_suggest_several(arena, &known, name,
                                 "; see `davit ls` and `kubectl config get-contexts`"));
}

static void add(struct chooser *chooser, const char *name)
{
    struct get_source *source = sources_add(chooser->arena, chooser->sources, name);
    struct error err;
    if (!read_named(chooser, name, &source->access, &err))
        source->failure = arena_copy(chooser->arena, err.text);
}

static bool add_context(struct chooser *chooser, struct error *err)
{
    const char *name = chooser->settings->context;
    if (!load_files(chooser, err) || (!name && !kubeconfigs_current(&chooser->files, &name, err)))
        return false;
    add(chooser, name);
    return true;
}

/* With --kubeconfig, only those that `up` put in that file. */
static struct texts list_test_clusters(const struct chooser *chooser)
{
    struct arena *arena = chooser->arena;
    const char *given = chooser->settings->kubeconfig;
    struct texts names = {0};
    FOR_EACH(cluster, &chooser->registry)
        if (is_running(arena, cluster) &&
            (!given || text_equal(cluster->merged_into, path_absolute(arena, given))))
            texts_add(arena, &names, cluster->name);
    texts_sort(&names);
    return names;
}

bool targets_choose(struct arena *arena, const struct target_settings *settings,
                    struct sources *sources, struct error *err)
{
    struct chooser chooser = {.arena = arena, .settings = settings, .sources = sources};
    if (settings->kubeconfig && access(settings->kubeconfig, R_OK) != 0)
        return error_system(err, "--kubeconfig %s", settings->kubeconfig);
    struct texts names = settings->names;
    bool wants_context = settings->wants_hub || settings->context;
    /* Contexts can be read even where there is no folder for test clusters. */
    if (!registry_read(&chooser.registry, arena, settings->folders, err) && names.count == 0 &&
        !settings->kubeconfig && !wants_context)
        return false;
    if (wants_context)
        return add_context(&chooser, err);
    if (names.count == 0)
        names = list_test_clusters(&chooser);
    if (names.count == 0 && settings->kubeconfig)
        return add_context(&chooser, err);
    FOR_EACH(name, &names)
        add(&chooser, *name);
    return names.count > 0 || error_set(err, "no test cluster is running; start one with `davit "
                                             "up`, or name contexts with --clusters");
}
