#include "launcher/test_cluster/daemon.h"

#include "launcher/supervisor/supervisor.h"
#include "launcher/test_cluster/cluster_defaults.h"
#include "launcher/test_cluster/cluster_files.h"
#include "launcher/test_cluster/cluster_key.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/control_server.h"
#include "launcher/test_cluster/seed.h"
#include "launcher/test_cluster/seeding.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/local.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that the daemon keeps of the command's descriptors. */
enum inherited {
    INHERITED_INPUT,
    INHERITED_OUTPUT,
    INHERITED_ERROR,
    INHERITED_LOCK,
    INHERITED_SOCKET,
    INHERITED_EVENTS,
    INHERITED_COUNT,
};

struct daemon {
    struct cluster_log log;
    const struct cluster_spec *spec;
    const char *folder;
    const char *cache; /* or NULL */
    int64_t idle_ms;
    bool was_kept;
    bool was_ready;

    /* While there is a loop. */
    struct supervisor_loan loan;
    struct control_server *server;
    struct seeding *seeding;
};

static void adjust_plan(struct plan *plan, const void *context)
{
    const struct daemon *daemon = context;
    cluster_defaults_adjust_plan(plan, daemon->spec, daemon->folder);
}

static void on_open(const struct supervisor_loan *loan, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct daemon *daemon = context;
    /* Another etcd may be shared. An encrypted seed would outlast its key. */
    bool may_seed = (daemon->spec->own.envtest || cluster_defaults_has_own_etcd(loan->plan)) &&
                    !plan_flag(loan->plan, "encryption-provider-config");
    daemon->loan = *loan;
    daemon->server = control_server_start(loan->loop, INHERITED_SOCKET, daemon->idle_ms);
    daemon->seeding = seeding_new(loan, may_seed ? daemon->cache : NULL,
                                  cluster_key_for_seed(&arena, daemon->spec->key));
}

static void on_storage_up(void *context)
{
    seeding_load(((struct daemon *)context)->seeding);
}

/* kube-controller-manager itself waits for the checks that a fast start leaves out, and asks only
 * once a second, so an early start would make it late. */
static enum server_start how_to_start(void *context)
{
    const struct daemon *daemon = context;
    enum seed_stage stage = seeding_stage(daemon->seeding);
    if (stage == SEED_LOADING)
        return START_LATER;
    return stage == SEED_LOADED && daemon->spec->own.is_fast &&
                   !daemon->loan.plan->companions[COMPANION_CONTROLLERS]
               ? START_FAST
               : START_AS_USUAL;
}

static void on_child_start(const char *name, void *context)
{
    cluster_log_record_child(&((struct daemon *)context)->log, name);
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

/* Nobody is told of readiness before the seed is saved, so that no test's object gets into it. */
static void on_state(const json_t *state, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct daemon *daemon = context;
    if (text_equal(json_text_at(state, "state"), "ready")) {
        daemon->was_ready = true;
        seeding_save(daemon->seeding);
        if (seeding_stage(daemon->seeding) == SEED_SAVING)
            return;
    }
    const char *audit_log = plan_text(daemon->loan.plan, "audit-log-path");
    json_auto_t *told = json_deep_copy(state);
    json_object_set_new(told, "hasWarnings", json_boolean(has_warnings(&daemon->loan)));
    if (audit_log)
        json_object_set_new(told, "auditLog", json_string(path_absolute(&arena, audit_log)));
    control_server_publish(daemon->server, told);
}

static void on_close(void *context)
{
    struct daemon *daemon = context;
    if (!daemon->server)
        return;
    daemon->was_kept = control_server_is_kept(daemon->server);
    control_server_free(STEAL(daemon->server));
    seeding_free(STEAL(daemon->seeding));
}

static int supervise(const struct cluster *cluster, struct daemon *daemon)
{
    AUTO_ARENA struct arena arena = {0};
    const struct cluster_spec *spec = daemon->spec;
    struct run_settings settings;
    struct error err;
    if (!cluster_files_write(&arena, cluster, spec, &settings, &err)) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    daemon->cache = settings.folders.cache;

    struct supervisor_owner owner = {on_open,  on_storage_up, how_to_start, on_child_start,
                                     on_state, on_close,      daemon};
    AUTO_STARTUP struct startup startup = {0};
    if (!startup_prepare(&startup, &settings, &(struct plan_adjuster){adjust_plan, daemon}))
        return EXIT_FAILURE;
    /* A replacement reads its files while the command that claimed the last one is running. */
    if (cluster->pool_size > 0 && !cluster_spec_is_current(spec)) {
        log_error("a config or a manifest changed while the cluster was being made; try again");
        return EXIT_FAILURE;
    }
    cluster_defaults_set_environment(cluster->pool_size == 0);
    int status = supervisor_run(&startup, &settings, &owner);
    if (status != EXIT_SUCCESS && !daemon->was_ready && daemon->cache)
        seed_drop(daemon->cache, cluster_key_for_seed(&arena, spec->key));
    return status;
}

static int run_daemon(const struct cluster *cluster, const struct cluster_spec *spec)
{
    struct daemon daemon = {.log = {INHERITED_ERROR, INHERITED_EVENTS},
                            .spec = spec,
                            .folder = cluster->folder,
                            .idle_ms = cluster->pool_idle_ms};
    cluster_log_record_problems(&daemon.log);
    int status = supervise(cluster, &daemon);
    /* With nobody there to be told why, the log is left for the next command to quote. */
    if (status == EXIT_SUCCESS || !daemon.was_kept) {
        AUTO_ARENA struct arena arena = {0};
        cluster_remove(cluster->folder);
        rmdir(path_folder(&arena, cluster->folder));
    }
    return status;
}

/* A CI runner waits for every pipe that it gave a step to close, so none may stay open here. */
static bool detach(int *descriptors)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int i = 0; i < INHERITED_COUNT; i++)
        descriptors[i] = fcntl(descriptors[i], F_DUPFD, INHERITED_COUNT);
    for (int i = 0; i < INHERITED_COUNT; i++)
        if (dup3(descriptors[i], i, i > INHERITED_ERROR ? O_CLOEXEC : 0) < 0)
            return false;
    closefrom(INHERITED_COUNT);
    unsetenv("NOTIFY_SOCKET");
    /* Again, so that the kernel names this process as the one that listens. */
    return listen(INHERITED_SOCKET, SOMAXCONN) == 0;
}

static bool spawn(const struct cluster *cluster, const struct cluster_spec *spec, int *descriptors,
                  struct error *err)
{
    pid_t pid = fork();
    if (pid == 0) {
        pid_t daemon = setsid() < 0 ? -1 : fork();
        if (daemon == 0 && detach(descriptors))
            _exit(run_daemon(cluster, spec));
        _exit(daemon > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_system(err, "start the cluster's process");
    return status == 0 || error_set(err, "start the cluster's process: out of memory or processes");
}

static bool start(const struct cluster_spec *spec, const struct cluster *cluster, int lock,
                  struct control_client *owner, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLUSTER_LOG struct cluster_log log = {-1, -1};
    AUTO_CLOSE int socket = local_listen(local_path(&arena, cluster->folder, lock, CLUSTER_SOCKET));
    if (nothing < 0 || socket < 0 || !cluster_log_create(cluster->folder, &log) ||
        (owner &&
         (!control_client_open(owner, cluster) || !control_client_send(owner, CONTROL_HOLD))))
        return error_system(err, "set up %s", cluster->folder);
    int inherited[INHERITED_COUNT] = {nothing, log.text, log.text, lock, socket, log.events};
    return spawn(cluster, spec, inherited, err);
}

bool daemon_start(const struct registry *registry, const struct cluster_spec *spec,
                  struct cluster *cluster, struct control_client *owner, struct error *err)
{
    AUTO_CLOSE int lock = -1;
    cluster->key = spec->key;
    cluster->folder = NULL;
    if (registry_add(registry, cluster, &lock, err) && start(spec, cluster, lock, owner, err))
        return true;
    if (cluster->folder)
        cluster_remove(cluster->folder);
    return false;
}
