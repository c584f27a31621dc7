#include "launcher/supervisor/status_server.h"

#include "launcher/storage/backup.h"
#include "launcher/supervisor/metrics.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "patches/console.h"

#include <stdlib.h>

enum {
    FRESHNESS_TIMEOUT_MS = 300
};

struct waiting_request {
    struct server_exchange *exchange;
    void (*answer)(const struct status_sources *sources, struct server_response *response);
};

struct status_server {
    const struct status_sources *sources;
    struct server *public;
    struct server *local;
    struct arena arena;
    struct {
        struct waiting_request *items;
        size_t count;
    } waiting;
    struct event *timeout;
};

static void add_check(struct buffer *lines, const char *group, const char *name,
                      const char *failure)
{
    AUTO_FREE char *reason = text_printable(failure ? failure : "");
    buffer_format(lines, "[%c]%s%s %s%s\n", failure ? '-' : '+', group, name,
                  failure ? "failed: " : "ok", reason);
}

static void add_checks(const struct status_sources *sources, struct buffer *lines)
{
    AUTO_ARENA struct arena arena = {0};
    struct child_statuses children = status_of_children(&arena, sources);
    FOR_EACH(child, &children)
        add_check(lines, "", child->name, child->problem);
    struct hook_statuses hooks = runner_status(&arena, sources->runner);
    FOR_EACH(hook, &hooks) {
        const char *subject = NULL;
        json_t *notice = NULL;
        if (!hook->is_shown)
            continue;
        if (hook->why_off && !hook->problem)
            buffer_format(lines, "[+]poststarthook/%s off\n", hook->name);
        else
            add_check(lines, "poststarthook/", hook->name, hook->problem);
        json_object_foreach(hook->notices, subject, notice)
            buffer_format(lines, "   warning: %s: %s\n", subject, json_string_value(notice));
    }
}

static bool is_verbose(const char *query)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts parameters = texts_split(&arena, query, "&");
    FOR_EACH(parameter, &parameters)
        if (text_equal(*parameter, "verbose") || text_after(*parameter, "verbose="))
            return true;
    return false;
}

static void answer_checks(const struct status_sources *sources, struct server_response *response)
{
    bool passed = lifecycle_is_ready(&sources->state->lifecycle);
    response->status = passed ? 200 : 503;
    add_checks(sources, &response->body);
    buffer_format(&response->body, "readyz check %s\n", passed ? "passed" : "failed");
}

static void answer_readiness(const struct status_sources *sources, struct server_response *response)
{
    if (lifecycle_is_ready(&sources->state->lifecycle))
        buffer_add_text(&response->body, "ok");
    else
        answer_checks(sources, response);
}

static void answer_metrics(const struct status_sources *sources, struct server_response *response)
{
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_add(sources, &response->body);
}

static void answer_status(const struct status_sources *sources, struct server_response *response)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *status = status_full(sources);
    response->content_type = "application/json";
    buffer_add_text(&response->body, json_to_pretty(&arena, status));
}

static void answer_waiting(struct status_server *server)
{
    FOR_EACH(request, &server->waiting) {
        struct server_response response = {.status = 200};
        request->answer(server->sources, &response);
        server_reply(request->exchange, &response);
    }
    arena_clear(&server->arena);
    server->waiting = (__typeof__(server->waiting)){0};
}

static void on_timeout(evutil_socket_t fd, short what, void *server)
{
    (void)fd;
    (void)what;
    answer_waiting(server);
}

static bool is_reading(const struct status_sources *sources)
{
    const struct lifecycle *state = &sources->state->lifecycle;
    return certificate_expiry_is_reading(sources->expiry) ||
           (lifecycle_is_ready(state) && state->children[ROLE_ETCD].phase != PHASE_UNUSED &&
            upkeep_report(datastore_upkeep(sources->datastore)).is_reading);
}

void status_server_update(struct status_server *server)
{
    if (!is_reading(server->sources))
        answer_waiting(server);
}

/* The embedded etcd is asked first, so that no answer says "ready" while it has an alarm. */
static void answer_freshly(struct status_server *server, const struct server_request *request,
                           struct server_response *response, __typeof__(answer_status) *answer)
{
    const struct lifecycle *state = &server->sources->state->lifecycle;
    if (lifecycle_is_ready(state) && state->children[ROLE_ETCD].phase != PHASE_UNUSED)
        upkeep_refresh(datastore_upkeep(server->sources->datastore));
    if (answer == answer_status || answer == answer_metrics)
        certificate_expiry_refresh(server->sources->expiry);
    if (!is_reading(server->sources)) {
        answer(server->sources, response);
        return;
    }
    if (server->waiting.count == 0)
        timer_set(server->timeout, FRESHNESS_TIMEOUT_MS);
    LIST_APPEND(&server->arena, &server->waiting, {request->exchange, answer});
    response->is_deferred = true;
}

static void serve_root(const char *url, const struct server_request *request,
                       struct server_response *response)
{
    if (!console_is_for_browser(request->accept, request->user_agent)) {
        response->content_type = "application/json";
        buffer_add_text(&response->body, "{\"paths\": [\"/livez\", \"/metrics\", \"/readyz\"]}\n");
        return;
    }
    response->status = url ? 302 : 503;
    response->header = url ? "Location" : "Retry-After";
    response->header_value = url ? url : "3";
    buffer_format(&response->body, "%s\n", url ? url : "There is no web console yet.");
}

static void serve_public(const struct server_request *request, struct server_response *response,
                         void *context)
{
    const struct status_sources *sources = ((struct status_server *)context)->sources;
    if (text_equal(request->path, "/livez")) {
        buffer_add_text(&response->body, "ok");
    } else if (text_equal(request->path, "/readyz")) {
        answer_freshly(context, request, response,
                       is_verbose(request->query) ? answer_checks : answer_readiness);
    } else if (text_equal(request->path, "/metrics")) {
        answer_freshly(context, request, response, answer_metrics);
    } else if (text_equal(request->path, "/")) {
        serve_root(runner_console(sources->runner)->url, request, response);
    } else {
        response->status = 404;
        buffer_add_text(&response->body, "Not found. Try /livez, /readyz or /metrics.\n");
    }
}

static void serve_local(const struct server_request *request, struct server_response *response,
                        void *context)
{
    const struct status_sources *sources = ((struct status_server *)context)->sources;
    if (text_equal(request->path, STATUS_ROUTE)) {
        answer_freshly(context, request, response, answer_status);
    } else if (text_equal(request->path, BACKUP_SOURCE_ROUTE)) {
        json_auto_t *source = backup_source(reload_plan(sources->reload));
        AUTO_FREE char *text = json_dumps(source, 0);
        response->content_type = "application/json";
        buffer_add_text(&response->body, text ? text : "");
    } else {
        serve_public(request, response, context);
    }
}

bool status_server_start(struct event_base *loop, const struct state_folder *folder,
                         const struct status_sources *sources, struct status_server **server,
                         struct error *err)
{
    struct address address = sources->settings->status_address;
    struct status_server *made = memory_alloc(sizeof *made);
    struct server_handler public = {.serve = serve_public, .context = made};
    struct server_handler local = {.serve = serve_local, .context = made};
    made->sources = sources;
    made->timeout = memory_check(evtimer_new(loop, on_timeout, made));
    if ((address.port == 0 || server_start(loop, address, public, &made->public, err) ||
         error_set(err, "--status-address: %s; choose another", err->text)) &&
        state_folder_serve(folder, loop, local, &made->local, err)) {
        *server = made;
        return true;
    }
    status_server_stop(made);
    return false;
}

void status_server_stop(struct status_server *server)
{
    if (!server)
        return;
    answer_waiting(server);
    event_free(server->timeout);
    server_stop(server->public);
    server_stop(server->local);
    free(server);
}
