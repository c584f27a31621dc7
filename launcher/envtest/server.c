#include "launcher/envtest/server.h"

#include "flags/config.h"
#include "launcher/envtest/parent.h"
#include "launcher/envtest/server_flags.h"
#include "launcher/test_cluster/cluster_session.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/relay.h"

#include <unistd.h>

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

static bool hold(struct arena *arena, struct run_settings run, struct cluster_settings own,
                 struct server_flags *flags, struct front *front)
{
    AUTO_CLUSTER_SESSION struct cluster_session session = {0};
    AUTO_RELAY struct relay *relay = NULL;
    struct error err;
    run.plan.apiserver_flags = flags->lasting;
    own.envtest = &flags->share;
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
        parent_tidy_after(flags.folder);
    return has_served;
}
