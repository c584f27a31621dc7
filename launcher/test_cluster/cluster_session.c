#include "launcher/test_cluster/cluster_session.h"

#include "launcher/init/scaffold.h"
#include "launcher/test_cluster/cluster_log.h"
#include "launcher/test_cluster/pool.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pki.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

enum {
    PROGRESS_MS = 100
};

/* One that the caller ignores, as nohup does SIGHUP, stays ignored. */
static int hold_back_signals(sigset_t *first_mask)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &set, first_mask);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

bool cluster_session_begin(struct cluster_session *session, struct arena *arena,
                           const struct run_settings *run, const struct cluster_settings *own,
                           struct error *err)
{
    session->began_ms = clock_now_ms();
    if (!cluster_spec_read(arena, run, own, &session->spec, err))
        return false;
    session->arena = arena;
    session->interrupts = hold_back_signals(&session->first_mask);
    return true;
}

bool cluster_session_obtain(struct cluster_session *session, const char *name, struct error *err)
{
    AUTO_REGISTRY struct registry registry = {0};
    const char *random = NULL;
    if (!registry_open(&registry, session->arena, &session->spec.run.folders, err) ||
        (!name && !pki_make_token(session->arena, &random, err)))
        return false;
    const struct cluster *running = name ? registry_find(&registry, name) : NULL;
    if (running) {
        session->cluster = *running;
        control_client_open(&session->client, running);
        return true;
    }
    bool is_envtest = session->spec.own.envtest != NULL;
    const char *kind = is_envtest ? "envtest" : "exec";
    session->cluster = (struct cluster){
        .name = name ? name : arena_format(session->arena, "%s-%.8s", kind, random),
        .is_for_exec = !name};
    session->is_from_pool =
        !is_envtest && pool_claim(&registry, &session->spec, &session->cluster, &session->client);
    session->is_held =
        session->is_from_pool ||
        daemon_start(&registry, &session->spec, &session->cluster, &session->client, err);
    return session->is_held;
}

static const char *summary_of(const struct control_client *client)
{
    return client->state ? json_text_at(client->state, "summary") : "starting";
}

static enum control_event wait_until_ready(struct cluster_session *session)
{
    int64_t timeout_ms = session->spec.own.timeout_ms;
    int64_t deadline_ms = timeout_ms > 0 ? session->began_ms + timeout_ms : INT64_MAX;
    bool has_terminal = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
    bool has_shown = false;
    enum control_event event = CONTROL_STATE;
    while (event == CONTROL_STATE && !text_equal(control_client_state(&session->client), "ready")) {
        event = control_client_wait(
            &session->client, MIN(deadline_ms, clock_now_ms() + PROGRESS_MS), session->interrupts);
        if (session->spec.own.parent != 0 && getppid() != session->spec.own.parent)
            event = CONTROL_INTERRUPTED;
        if (event != CONTROL_TIMED_OUT || clock_now_ms() >= deadline_ms)
            continue;
        event = CONTROL_STATE;
        has_shown = has_terminal;
        if (has_terminal)
            fprintf(stderr, CLEAR_LINE "%.1f s: %.65s",
                    (double)(clock_now_ms() - session->began_ms) / 1000,
                    summary_of(&session->client));
    }
    if (has_shown)
        fputs(CLEAR_LINE, stderr);
    return event;
}

/* Why a cluster that is ready is not the one that was asked for, or NULL. */
static const char *find_refusal(const struct cluster_session *session)
{
    const json_t *state = session->client.state;
    if (json_is_true(json_at(state, "hasRefusedObjects")))
        return "the server has refused a manifest; mend it, or leave it out";
    if (session->spec.own.is_strict && json_is_true(json_at(state, "hasWarnings")))
        return "the cluster has warnings, and --strict allows none";
    return NULL;
}

enum outcome cluster_session_await(struct cluster_session *session)
{
    enum control_event event = wait_until_ready(session);
    const struct cluster_log *log = &session->client.log;
    const char *refusal = event == CONTROL_STATE ? find_refusal(session) : NULL;
    if (event == CONTROL_STATE && (session->is_held || refusal))
        cluster_log_repeat_problems(log);
    if (refusal) {
        log_error("%s", refusal);
        return OUTCOME_FAILED;
    }
    if (event == CONTROL_STATE || event == CONTROL_INTERRUPTED)
        return event == CONTROL_STATE ? OUTCOME_READY : OUTCOME_FAILED;
    if (event == CONTROL_ENDED && !cluster_log_has_error(log))
        return OUTCOME_REMOVED;
    cluster_log_repeat_failure(log);
    if (event == CONTROL_TIMED_OUT)
        log_error("the cluster was not ready within --timeout, %g s: %s",
                  (double)session->spec.own.timeout_ms / 1000, summary_of(&session->client));
    return OUTCOME_FAILED;
}

bool cluster_session_await_ready(struct cluster_session *session)
{
    enum outcome outcome = cluster_session_await(session);
    if (outcome == OUTCOME_REMOVED)
        log_error("the cluster was removed or killed before it was ready");
    return outcome == OUTCOME_READY;
}

bool cluster_session_is_interrupted(const struct cluster_session *session)
{
    return poll(&(struct pollfd){session->interrupts, POLLIN, 0}, 1, 0) > 0;
}

bool cluster_session_read_admin(const struct cluster_session *session, struct http_peer *peer,
                                struct error *err)
{
    struct arena *arena = session->arena;
    const struct cluster *cluster = &session->cluster;
    *peer =
        (struct http_peer){.url = arena_copy(arena, json_text_at(session->client.state, "server"))};
    return file_read_text(arena, cluster_file(arena, cluster, "pki/ca.crt"), &peer->authority,
                          err) &&
           kubeconfig_read_credential(arena, cluster_file(arena, cluster, SCAFFOLD_KUBECONFIG),
                                      peer, err);
}

bool cluster_session_write_kubeconfig(const struct cluster_session *session, const char **path,
                                      struct error *err)
{
    struct arena *arena = session->arena;
    const struct cluster *cluster = &session->cluster;
    struct http_peer peer;
    *path = cluster_file(arena, cluster, CLUSTER_KUBECONFIG);
    return cluster_session_read_admin(session, &peer, err) &&
           file_replace(*path, kubeconfig_format(arena, cluster_context(arena, cluster), &peer),
                        err);
}

void cluster_session_end(struct cluster_session *session)
{
    if (!session->arena)
        return;
    if (session->is_held) {
        struct registry registry;
        struct error err;
        control_client_request_end(&session->client);
        control_client_await_end(&session->client, &session->cluster);
        (void)registry_read(&registry, session->arena, &session->spec.run.folders,
                            &err); /* to tidy it */
    }
    control_client_close(&session->client);
    file_close(&session->interrupts);
    sigprocmask(SIG_SETMASK, &session->first_mask, NULL);
    session->arena = NULL;
}
