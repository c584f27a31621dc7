#include "launcher/envtest/programs.h"

#include "flags/config.h"
#include "launcher/envtest/server_flags.h"
#include "launcher/test_cluster/cluster_defaults.h"
#include "launcher/test_cluster/cluster_session.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/net/relay.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* PR_SET_PDEATHSIG would not do, as it follows the thread that forked, which Go may end. So the
 * parent's id is compared this often. */
enum {
    PARENT_POLL_MS = 100
};

/* Removes the folder if it is one of envtest's temporary ones. Accepts NULL. */
static void tidy_after_parent(const char *folder)
{
    struct error err;
    if (folder && text_after(basename(folder), "k8s_test_framework_"))
        (void)file_remove_tree(folder, &err); /* there is nobody left to tell */
}

static const char *find_flag(const struct texts *words, const char *prefix)
{
    const char *value = NULL;
    FOR_EACH(word, words)
        value = text_after(*word, prefix) ? text_after(*word, prefix) : value;
    return value;
}

bool envtest_etcd_run(const struct texts *words, int *status, struct error *err)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    AUTO_ARENA struct arena arena = {0};
    pid_t parent = getppid();
    if (!find_flag(words, "--heartbeat-interval") && !find_flag(words, "--election-timeout"))
        cluster_defaults_shorten_election();
    struct texts hidden = texts_of(&arena, "ETCD_VERSION="); /* CI jobs set it, and etcd obeys */
    struct command_line command = {.program = words->items[0],
                                   .environment = process_environment(&arena, &hidden)};
    for (size_t i = 1; i < words->count; i++)
        texts_add(&arena, &command.arguments, words->items[i]);

    sigset_t set = process_block_signals(numbers, COUNT_OF(numbers));
    struct process etcd;
    if (!process_start(&command, STDOUT_FILENO, STDERR_FILENO, &etcd, err))
        return false;
    while (waitpid(etcd.pid, status, WNOHANG) == 0) {
        int number = sigtimedwait(&set, NULL, &(struct timespec){0, PARENT_POLL_MS * 1000000L});
        if (getppid() != parent)
            kill(-etcd.pid, SIGKILL);
        else if (number > 0 && number != SIGCHLD)
            kill(-etcd.pid, number);
    }
    process_forget(&etcd);
    if (getppid() != parent)
        tidy_after_parent(find_flag(words, "--data-dir="));
    return true;
}

struct front {
    struct event_base *loop;
    struct cluster_session *session;
    pid_t parent;
    bool has_cluster_ended;
};

static void on_event(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct front *front = context;
    struct cluster_session *session = front->session;
    struct error err;
    enum control_event event = CONTROL_STATE;
    while (event == CONTROL_STATE)
        event = control_client_wait(&session->client, clock_now_ms(), session->interrupts);
    (void)cluster_log_copy_rest(&session->client.log, STDERR_FILENO, "standard error", &err);
    front->has_cluster_ended = event == CONTROL_ENDED;
    if (event != CONTROL_TIMED_OUT || getppid() != front->parent)
        event_base_loopbreak(front->loop);
}

static bool serve(struct front *front, struct relay *relay)
{
    struct cluster_session *session = front->session;
    struct url url;
    if (!address_parse_url(session->arena, json_text_at(session->client.state, "server"), &url)) {
        log_error("the cluster did not say where it serves");
        return false;
    }
    relay_open(relay, url.address);
    struct event *event = memory_check(
        event_new(front->loop, session->interrupts, EV_READ | EV_PERSIST, on_event, front));
    event_add(event, &(struct timeval){0, PARENT_POLL_MS * 1000L});
    event_base_dispatch(front->loop);
    event_free(event);
    if (front->has_cluster_ended)
        log_error("the cluster has ended");
    /* To be stopped is how it should end, so that signal is not to take its course. */
    sigfillset(&session->first_mask);
    return !front->has_cluster_ended;
}

/* envtest's list of authorizers replaces the config's, which must not cost the guard. */
static void keep_scope(struct arena *arena, const struct cluster_spec *spec,
                       struct envtest_share *share)
{
    struct texts paths = cluster_spec_list_configs(arena, spec);
    const struct config *config = config_load(arena, &paths, &(struct texts){0}, NULL);
    const struct setting *modes = settings_find(&config->arguments, "authorization-mode");
    for (size_t i = 0; modes && i < modes->values.count; i++)
        if (text_has_word(modes->values.items[i].text, "Scope"))
            texts_add_once(arena, &share->flags, "--authorization-mode=Scope");
}

void envtest_choose_nodes(struct run_settings *run)
{
    if (run->plan.nodes < 0)
        run->plan.nodes = 0;
}

static bool hold(struct arena *arena, struct run_settings run, struct cluster_settings own,
                 struct server_flags *flags, struct front *front)
{
    AUTO_CLUSTER_SESSION struct cluster_session session = {0};
    AUTO_RELAY struct relay *relay = NULL;
    struct error err;
    run.plan.apiserver_flags = flags->lasting;
    own.envtest = &flags->share;
    envtest_choose_nodes(&run);
    bool has_begun = relay_listen(front->loop, flags->address, &relay, &err) &&
                     cluster_session_begin(&session, arena, &run, &own, &err);
    if (has_begun && flags->names_authorizers)
        keep_scope(arena, &session.spec, &flags->share);
    if (!has_begun || !cluster_session_obtain(&session, NULL, &err)) {
        log_error("%s", err.text);
        return false;
    }
    front->session = &session;
    bool has_served = cluster_session_await_ready(&session) && serve(front, relay);
    front->session = NULL;
    return has_served;
}

bool envtest_server_run(struct arena *arena, const struct run_settings *run,
                        const struct cluster_settings *own)
{
    struct server_flags flags;
    struct error err;
    if (!server_flags_read(arena, &run->plan.apiserver_flags, &flags, &err)) {
        log_error("%s", err.text);
        return false;
    }
    signal(SIGPIPE, SIG_IGN);
    struct front front = {.loop = memory_check(event_base_new()), .parent = getppid()};
    struct cluster_settings watched = *own;
    watched.parent = front.parent;
    bool has_served = hold(arena, *run, watched, &flags, &front);
    event_base_free(front.loop);
    if (getppid() != front.parent)
        tidy_after_parent(flags.folder);
    return has_served;
}
