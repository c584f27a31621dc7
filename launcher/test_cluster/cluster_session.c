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

bool tenancy_begin(struct tenancy *tenancy, struct arena *arena, const struct options *options,
                   struct error *err)
{
    tenancy->began_ms = clock_now_ms();
    if (!recipe_read(arena, options, &tenancy->recipe, err))
        return false;
    tenancy->arena = arena;
    tenancy->interrupts = hold_back_signals(&tenancy->first_mask);
    return true;
}

bool tenancy_obtain(struct tenancy *tenancy, const char *name, struct error *err)
{
    AUTO_REGISTRY struct registry registry = {0};
    const char *random = NULL;
    if (!registry_open(&registry, tenancy->arena, tenancy->recipe.options, err) ||
        (!name && !pki_make_token(tenancy->arena, &random, err)))
        return false;
    const struct cluster *running = name ? registry_find(&registry, name) : NULL;
    if (running) {
        tenancy->cluster = *running;
        link_open(&tenancy->link, running);
        return true;
    }
    tenancy->cluster = (struct cluster){
        .name = name ? name : arena_format(tenancy->arena, "exec-%.8s", random), .is_lent = !name};
    tenancy->is_from_pool =
        pool_claim(&registry, &tenancy->recipe, &tenancy->cluster, &tenancy->link);
    tenancy->is_held =
        tenancy->is_from_pool ||
        daemon_start(&registry, &tenancy->recipe, &tenancy->cluster, &tenancy->link, err);
    return tenancy->is_held;
}

static const char *summary_of(const struct link *link)
{
    return link->state ? json_text_at(link->state, "summary") : "starting";
}

static enum link_event wait_until_ready(struct tenancy *tenancy)
{
    int64_t timeout_ms = tenancy->recipe.options->timeout_ms;
    int64_t deadline_ms = timeout_ms > 0 ? tenancy->began_ms + timeout_ms : INT64_MAX;
    bool has_terminal = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
    bool has_shown = false;
    enum link_event event = LINK_NEWS;
    while (event == LINK_NEWS && !text_equal(link_state(&tenancy->link), "ready")) {
        event = link_wait(&tenancy->link, MIN(deadline_ms, clock_now_ms() + PROGRESS_MS),
                          tenancy->interrupts);
        if (event != LINK_TIMED_OUT || clock_now_ms() >= deadline_ms)
            continue;
        event = LINK_NEWS;
        has_shown = has_terminal;
        if (has_terminal)
            fprintf(stderr, CLEAR_LINE "%.1f s: %.65s",
                    (double)(clock_now_ms() - tenancy->began_ms) / 1000,
                    summary_of(&tenancy->link));
    }
    if (has_shown)
        fputs(CLEAR_LINE, stderr);
    return event;
}

enum outcome tenancy_await(struct tenancy *tenancy)
{
    enum link_event event = wait_until_ready(tenancy);
    int log = tenancy->link.log;
    if (event == LINK_NEWS && tenancy->is_held)
        journal_repeat_warnings(log);
    if (event == LINK_NEWS || event == LINK_INTERRUPTED)
        return event == LINK_NEWS ? OUTCOME_READY : OUTCOME_FAILED;
    if (event == LINK_ENDED && !journal_has_error(log))
        return OUTCOME_REMOVED;
    journal_repeat_failure(log);
    if (event == LINK_TIMED_OUT)
        log_error("the cluster was not ready within --timeout, %g s: %s",
                  (double)tenancy->recipe.options->timeout_ms / 1000, summary_of(&tenancy->link));
    return OUTCOME_FAILED;
}

bool tenancy_await_ready(struct tenancy *tenancy)
{
    enum outcome outcome = tenancy_await(tenancy);
    if (outcome == OUTCOME_REMOVED)
        log_error("the cluster was removed or killed before it was ready");
    return outcome == OUTCOME_READY;
}

bool tenancy_is_interrupted(const struct tenancy *tenancy)
{
    return poll(&(struct pollfd){tenancy->interrupts, POLLIN, 0}, 1, 0) > 0;
}

bool tenancy_write_kubeconfig(const struct tenancy *tenancy, const char **path, struct error *err)
{
    struct arena *arena = tenancy->arena;
    const struct cluster *cluster = &tenancy->cluster;
    AUTO_BUFFER struct buffer authority = {0};
    if (!file_read(cluster_file(arena, cluster, "pki/ca.crt"), &authority, err))
        return false;
    struct http_peer peer = {.url = json_text_at(tenancy->link.state, "server"),
                             .authority = buffer_text(&authority)};
    *path = cluster_file(arena, cluster, CLUSTER_KUBECONFIG);
    return kubeconfig_read_credential(arena, cluster_file(arena, cluster, SCAFFOLD_KUBECONFIG),
                                      &peer, err) &&
           file_replace(*path, kubeconfig_format(arena, cluster_context(arena, cluster), &peer),
                        err);
}

void tenancy_end(struct tenancy *tenancy)
{
    if (!tenancy->arena)
        return;
    if (tenancy->is_held) {
        struct registry registry;
        struct error err;
        link_let_go(&tenancy->link);
        link_await_end(&tenancy->link, &tenancy->cluster);
        (void)registry_read(&registry, tenancy->arena, tenancy->recipe.options,
                            &err); /* to tidy it */
    }
    link_close(&tenancy->link);
    file_close(&tenancy->interrupts);
    sigprocmask(SIG_SETMASK, &tenancy->first_mask, NULL);
    tenancy->arena = NULL;
}
