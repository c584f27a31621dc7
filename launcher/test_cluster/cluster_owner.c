#include "launcher/test_cluster/cluster_owner.h"

#include "launcher/init/scaffold.h"
#include "launcher/state/runtime_folder.h"
#include "launcher/supervisor/supervisor.h"
#include "launcher/test_cluster/cluster_defaults.h"
#include "launcher/test_cluster/cluster_key.h"
#include "launcher/test_cluster/cluster_spec.h"
#include "launcher/test_cluster/control_server.h"
#include "launcher/test_cluster/egress.h"
#include "launcher/test_cluster/registry.h"
#include "launcher/test_cluster/seeding.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/port.h"

#include <stdlib.h>
#include <unistd.h>

struct owner {
    struct cluster_log log;
    const struct cluster_spec *spec;
    const char *folder;
    const char *cache; /* or NULL */
    int socket;
    int64_t idle_ms;
    bool is_fast; /* if a seed is loaded */
    bool was_kept;
    bool was_ready;
    bool is_seed_unproven; /* the cluster had one, and never got ready */

    /* While there is a loop. */
    struct supervisor_loan loan;
    struct control_server *server;
    struct seeding *seeding;
    struct egress egress;
};

static void adjust_plan(struct plan *plan, const void *context)
{
    const struct owner *owner = context;
    egress_adjust_plan(&owner->egress, plan);
    cluster_defaults_adjust_plan(plan, owner->spec, owner->folder);
}

static bool names_bootstrap_role(const struct manifests *manifests)
{
    static const char *const names[] = {"admin", "cluster-admin", "edit", "view"};
    FOR_EACH(manifest, manifests) {
        bool is_built_in = text_after(manifest->name, "system:") ||
                           text_equal(manifest->name, "extension-apiserver-authentication-reader");
        for (size_t i = 0; i < COUNT_OF(names) && text_after(manifest->kind, "Cluster"); i++)
            is_built_in = is_built_in || text_equal(manifest->name, names[i]);
        if (is_built_in && text_after(manifest->api_version, "rbac.authorization.k8s.io/"))
            return true;
    }
    return false;
}

/* kube-controller-manager itself waits for the checks that a fast start leaves out, and asks only
 * once a second, so an early start would make it late. And one of them would undo a manifest's
 * change to a built-in role. */
static bool may_start_fast(const struct owner *owner)
{
    return owner->spec->own.is_fast && !owner->loan.plan->companions[COMPANION_CONTROLLERS] &&
           !names_bootstrap_role(owner->loan.manifests);
}

static void on_open(const struct supervisor_loan *loan, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct owner *owner = context;
    /* Another etcd may be shared. An encrypted seed would outlast its key. */
    bool may_seed = (owner->spec->own.envtest || cluster_defaults_has_own_etcd(loan->plan)) &&
                    !plan_flag(loan->plan, "encryption-provider-config");
    owner->loan = *loan;
    owner->is_fast = may_start_fast(owner);
    owner->server = control_server_start(loan->loop, owner->socket, owner->idle_ms,
                                         runner_simulated_pods(loan->runner));
    egress_serve(&owner->egress, loan->loop, loan->plan);
    owner->seeding = seeding_new(loan, may_seed ? owner->cache : NULL,
                                 cluster_key_for_seed(&arena, owner->spec->key));
}

static void on_storage_up(void *context)
{
    seeding_load(((struct owner *)context)->seeding);
}

static enum server_start how_to_start(void *context)
{
    const struct owner *owner = context;
    enum seed_stage stage = seeding_stage(owner->seeding);
    if (stage == SEED_LOADING)
        return START_LATER;
    return stage == SEED_LOADED && owner->is_fast ? START_FAST : START_AS_USUAL;
}

static void on_child_start(const char *name, void *context)
{
    cluster_log_record_child(&((struct owner *)context)->log, name);
}

/* Those that still hold. A hook that failed and has recovered is none. */
static bool has_warnings(const struct supervisor_loan *loan)
{
    AUTO_ARENA struct arena arena = {0};
    struct hook_statuses hooks = runner_status(&arena, loan->runner);
    FOR_EACH(hook, &hooks)
        if (json_object_size(hook->notices) > 0)
            return true;
    return findings_count(&loan->plan->findings, FATE_DROPPED) > 0;
}

static bool has_refused_objects(const struct supervisor_loan *loan)
{
    AUTO_ARENA struct arena arena = {0};
    struct hook_statuses hooks = runner_status(&arena, loan->runner);
    FOR_EACH(hook, &hooks) {
        struct texts subjects = json_to_texts(&arena, hook->notices);
        FOR_EACH(subject, &subjects)
            if (text_equal(hook->name, BOOTSTRAP_HOOK) ||
                (text_equal(hook->name, APISERVICES_HOOK) && text_after(*subject, "APIService ")))
                return true;
    }
    return false;
}

/* Nobody is told of readiness before the seed is saved, so that no test's object gets into it. */
static void on_state(const json_t *state, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct owner *owner = context;
    bool is_refused = has_refused_objects(&owner->loan);
    if (text_equal(json_text_at(state, "state"), "ready")) {
        if (!owner->was_ready && !is_refused)
            seeding_save(owner->seeding);
        owner->was_ready = true;
        if (seeding_stage(owner->seeding) == SEED_SAVING)
            return;
    }
    const char *audit_log = plan_text(owner->loan.plan, "audit-log-path");
    json_auto_t *told = json_deep_copy(state);
    json_object_set_new(told, "hasWarnings", json_boolean(has_warnings(&owner->loan)));
    json_object_set_new(told, "hasRefusedObjects", json_boolean(is_refused));
    if (audit_log)
        json_object_set_new(told, "auditLog", json_string(path_absolute(&arena, audit_log)));
    control_server_publish(owner->server, told);
}

static void on_close(void *context)
{
    struct owner *owner = context;
    egress_close(&owner->egress);
    if (!owner->server)
        return;
    owner->is_seed_unproven = !owner->was_ready && seeding_stage(owner->seeding) == SEED_LOADED;
    owner->was_kept = control_server_is_kept(owner->server);
    control_server_free(STEAL(owner->server));
    seeding_free(STEAL(owner->seeding));
}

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

/* `settings` are those to run it with: the spec's, pointed at these files and ports. */
static bool fill_folder(struct arena *arena, const struct cluster *cluster,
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

static int supervise(const struct cluster *cluster, struct owner *owner)
{
    AUTO_ARENA struct arena arena = {0};
    const struct cluster_spec *spec = owner->spec;
    struct run_settings settings;
    struct error err;
    if (!fill_folder(&arena, cluster, spec, &settings, &err) ||
        (settings.plan.nodes > 0 && !egress_listen(&owner->egress, cluster->folder, &err))) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    owner->cache = settings.folders.cache;

    struct supervisor_owner calls = {on_open,  on_storage_up, how_to_start, on_child_start,
                                     on_state, on_close,      owner};
    AUTO_STARTUP struct startup startup = {0};
    if (!startup_prepare(&startup, &settings, &(struct plan_adjuster){adjust_plan, owner}))
        return EXIT_FAILURE;
    /* A replacement reads its files while the command that claimed the last one is running. */
    if (cluster->pool_size > 0 && !cluster_spec_is_current(spec)) {
        log_error("a config or a manifest changed while the cluster was being made; try again");
        return EXIT_FAILURE;
    }
    cluster_defaults_set_environment(cluster->pool_size == 0);
    int status = supervisor_run(&startup, &settings, &calls);
    /* Even if it was only given up on: the seed may be what it was stuck on. */
    if (owner->is_seed_unproven)
        seeding_drop(owner->cache, cluster_key_for_seed(&arena, spec->key));
    return status;
}

int cluster_owner_run(const struct cluster *cluster, const struct cluster_spec *spec,
                      struct cluster_log log, int socket)
{
    struct owner owner = {.log = log,
                          .socket = socket,
                          .spec = spec,
                          .folder = cluster->folder,
                          .idle_ms = cluster->pool_idle_ms};
    cluster_log_record_problems(&owner.log);
    int status = supervise(cluster, &owner);
    egress_close(&owner.egress);
    /* With nobody there to be told why, the log is left for the next command to quote. */
    if (status == EXIT_SUCCESS || !owner.was_kept) {
        AUTO_ARENA struct arena arena = {0};
        cluster_remove(cluster->folder);
        rmdir(path_folder(&arena, cluster->folder));
    }
    return status;
}
