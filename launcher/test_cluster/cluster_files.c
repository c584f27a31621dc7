#include "launcher/test_cluster/cluster_files.h"

#include "launcher/init/scaffold.h"
#include "launcher/state/runtime_folder.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/net/port.h"

static bool make_as_init_does(struct arena *arena, struct scaffold *scaffold, struct error *err)
{
    struct scaffold_request request = {.data_folder = SCAFFOLD_ETCD_FOLDER};
    for (size_t i = 0; i < SCAFFOLD_PORTS; i++)
        if (!port_reserve(&request.ports[i], err))
            return false;
    return scaffold_make(arena, &request, scaffold, err);
}

static struct texts join(struct arena *arena, const struct texts *first, const struct texts *second)
{
    struct texts both = {0};
    FOR_EACH(text, first)
        texts_add(arena, &both, *text);
    FOR_EACH(text, second)
        texts_add(arena, &both, *text);
    return both;
}

/* envtest's flags say nearly all. It keeps its serving authority to itself, so pods are given the
 * certificate to trust. */
static bool make_for_envtest(struct arena *arena, const struct envtest_share *envtest,
                             struct scaffold *scaffold, struct texts *flags, struct error *err)
{
    int port = 0;
    if (!port_reserve(&port, err))
        return false;
    json_auto_t *config =
        json_pack("{s:s, s:s, s:{s:s*}}", "apiVersion", "v1", "kind", "MasterConfig",
                  "serviceAccountConfig", "masterCA", envtest->certificate);
    if (!config)
        return error_set(err, "%s is not a UTF-8 path; set TMPDIR", envtest->certificate);
    LIST_APPEND(arena, scaffold, {SCAFFOLD_CONFIG, json_to_pretty(arena, config), false});
    *flags = join(arena, flags, &envtest->flags);
    texts_add(arena, flags, "--bind-address=127.0.0.1");
    texts_add(arena, flags, arena_format(arena, "--secure-port=%d", port));
    return true;
}

static bool write_inputs(struct arena *arena, const struct cluster *cluster,
                         const struct cluster_spec *spec, struct run_settings *settings,
                         struct error *err)
{
    struct texts *configs = &settings->plan.configs;
    *configs = texts_of(arena, cluster_file(arena, cluster, SCAFFOLD_CONFIG));
    FOR_EACH(overlay, &spec->overlays) {
        const char *copy =
            arena_format(arena, "%s/piped-%zu.yaml", cluster->folder, configs->count);
        if (!overlay->path && !file_create(copy, overlay->text, 0600, err))
            return false;
        texts_add(arena, configs, overlay->path ? overlay->path : copy);
    }
    struct texts built = {0};
    FOR_EACH(text, &spec->built) {
        /* Messages name this file, so it is named for where it came from. */
        struct texts steps = texts_split(arena, spec->own.kustomizations.items[built.count], "/");
        const char *path = arena_format(arena, "%s/%zu-built-from-%.150s.yaml", cluster->folder,
                                        built.count + 1, texts_join(arena, &steps, "-"));
        if (!file_create(path, *text, 0600, err))
            return false;
        texts_add(arena, &built, path);
    }
    settings->hooks.manifests = join(arena, &built, &spec->run.hooks.manifests);
    return true;
}

bool cluster_files_write(struct arena *arena, const struct cluster *cluster,
                         const struct cluster_spec *spec, struct run_settings *settings,
                         struct error *err)
{
    *settings = spec->run;
    settings->folders.state = cluster_file(arena, cluster, "state");
    if (runtime_path_is_usable(cluster->folder))
        settings->folders.runtime = cluster->folder;

    struct scaffold scaffold = {0};
    bool is_made = spec->own.envtest ? make_for_envtest(arena, spec->own.envtest, &scaffold,
                                                        &settings->plan.apiserver_flags, err)
                                     : make_as_init_does(arena, &scaffold, err);
    if (!is_made || !port_reserve(&settings->webhook_port, err) ||
        !file_make_folders(cluster_file(arena, cluster, "pki"), 0700, err))
        return false;
    FOR_EACH(file, &scaffold)
        if (!file_create(cluster_file(arena, cluster, file->name), file->text, 0600, err))
            return false;
    return write_inputs(arena, cluster, spec, settings, err);
}
