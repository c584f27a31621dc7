#include "launcher/test_cluster/cluster_spec.h"

#include "launcher/prepare/binaries.h"
#include "launcher/prepare/installed.h"
#include "launcher/prepare/render.h"
#include "launcher/test_cluster/cluster_key.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* For service accounts, roles, deletion and workloads' pods. The last three keep a ResourceQuota
 * from refusing every create, and a volume's finalizer from holding up a deletion. */
#define OPENSHIFT_CONTROLLERS                                                                      \
    "serviceaccount serviceaccount-token root-ca-cert-publisher clusterrole-aggregation "          \
    "garbagecollector namespace ttl-after-finished deployment replicaset replicationcontroller "   \
    "statefulset daemonset job cronjob resourcequota pvc-protection pv-protection"

/* What follows from pods that get ready, and from volumes that bind. */
#define NODE_CONTROLLERS                                                                           \
    "endpoint endpointslice endpointslicemirroring persistentvolume-binder ephemeral-volume "      \
    "disruption podgc"

enum {
    OPENSHIFT_NODES = 3
};

/* A path to a file in memory, which stays open as long as the process lives. */
static const char *hold_in_memory(struct arena *arena, const char *text)
{
    int fd = memfd_create("config", MFD_CLOEXEC);
    (void)file_write_all(fd, text, strlen(text));
    return arena_format(arena, "/proc/self/fd/%d", fd);
}

struct texts cluster_spec_list_configs(struct arena *arena, const struct cluster_spec *spec)
{
    struct texts paths =
        texts_of(arena, hold_in_memory(arena, "{apiVersion: v1, kind: MasterConfig}"));
    FOR_EACH(overlay, &spec->overlays)
        texts_add(arena, &paths,
                  overlay->path ? overlay->path : hold_in_memory(arena, overlay->text));
    return paths;
}

static bool read_overlay(struct arena *arena, const char *path, struct overlay *overlay,
                         struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    bool is_input = text_equal(path, "-") || text_equal(path, "/dev/stdin");
    if (is_input ? !file_read_from(STDIN_FILENO, "standard input", &text, err)
                 : !file_read(path, &text, err))
        return false;
    overlay->path = file_is_stream(path) ? NULL : path;
    /* A NUL, as in UTF-16, would cut the text short. A file is told apart by its stamp then. */
    bool is_whole = strlen(buffer_text(&text)) == text.length;
    overlay->text = is_whole ? arena_copy(arena, buffer_text(&text)) : file_stamp(arena, path);
    return is_whole || overlay->path || error_set(err, "-c %s: a piped config must be UTF-8", path);
}

static bool make_key(struct arena *arena, struct cluster_spec *spec, struct error *err)
{
    AUTO_ARENA struct arena scratch = {0};
    struct findings problems = {.arena = &scratch};
    struct hook_manifests manifests = hook_manifests_read(&spec->run.hooks, &problems);
    hook_manifests_log_passed_over(&manifests);
    struct key_sources sources = {.run = &spec->run,
                                  .options = spec->own.options,
                                  .manifests = &manifests,
                                  .problems = &problems,
                                  .configs = cluster_spec_list_configs(arena, spec),
                                  .built = spec->built};
    FOR_EACH(overlay, &spec->overlays)
        texts_add(arena, &sources.overlays, overlay->text);
    return cluster_key_make(arena, &sources, &spec->key, err);
}

static bool check_files(const char *option, const struct texts *paths, struct error *err)
{
    FOR_EACH(path, paths)
        if (file_is_stream(*path))
            return error_set(err,
                             "%s %s: a test cluster cannot read a pipe; name a file or a folder",
                             option, *path);
    return true;
}

/* A list that only leaves some out is taken from those of the profile. */
static void add_profile_controllers(struct arena *arena, struct plan_settings *plan)
{
    struct texts all = {0};
    FOR_EACH(given, &plan->controllers) {
        if (**given != '-')
            return;
        texts_add(arena, &all, *given);
    }
    struct texts profile = texts_split(
        arena, plan->nodes > 0 ? OPENSHIFT_CONTROLLERS " " NODE_CONTROLLERS : OPENSHIFT_CONTROLLERS,
        " ");
    FOR_EACH(name, &profile)
        texts_add(arena, &all, *name);
    plan->controllers = all;
}

bool cluster_spec_read(struct arena *arena, const struct run_settings *run,
                       const struct cluster_settings *own, struct cluster_spec *spec,
                       struct error *err)
{
    *spec = (struct cluster_spec){.run = *run, .own = *own};
    struct plan_settings *plan = &spec->run.plan;
    plan->is_for_tests = true;
    if (plan->nodes < 0)
        plan->nodes =
            plan->openshift && !texts_has(&plan->controllers, "none") ? OPENSHIFT_NODES : 0;
    plan->scheduler = plan->scheduler || plan->nodes > 0;
    if (plan->openshift || plan->nodes > 0)
        add_profile_controllers(arena, plan);
    if (!folders_open_cache(arena, &run->folders, &spec->run.folders.cache, err) ||
        (own->kubernetes &&
         !installed_choose(arena, own->kubernetes, spec->run.folders.cache, &plan->binaries, err)))
        return false;
    FOR_EACH(path, &plan->configs) {
        struct overlay overlay;
        if (!read_overlay(arena, *path, &overlay, err))
            return false;
        LIST_APPEND(arena, &spec->overlays, overlay);
    }
    FOR_EACH(folder, &own->kustomizations) {
        const char *text = NULL;
        if (!render_kustomization(arena, &plan->binaries, *folder, &text, err))
            return error_prefix(err, "--kustomize %s", *folder);
        texts_add(arena, &spec->built, text);
    }
    return check_files("--manifests", &run->hooks.manifests, err) &&
           check_files("--apiservices", &run->hooks.apiservices, err) && make_key(arena, spec, err);
}

bool cluster_spec_is_current(const struct cluster_spec *spec)
{
    AUTO_ARENA struct arena arena = {0};
    struct cluster_spec again = {.run = spec->run, .own = spec->own, .built = spec->built};
    struct error err;
    FOR_EACH(overlay, &spec->overlays) {
        struct overlay copy = *overlay;
        if (overlay->path && !read_overlay(&arena, overlay->path, &copy, &err))
            return false;
        LIST_APPEND(&arena, &again.overlays, copy);
    }
    return make_key(&arena, &again, &err) && text_equal(again.key, spec->key);
}
