#include "launcher/supervisor/parts.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "patches/console.h"

static void add_check(struct buffer *lines, const char *group, const char *name,
                      const char *failure)
{
    AUTO_FREE char *reason = text_printable(failure ? failure : "");
    buffer_format(lines, "[%c]%s%s %s%s\n", failure ? '-' : '+', group, name,
                  failure ? "failed: " : "ok", reason);
}

static void add_checks(const struct supervisor *supervisor, struct buffer *lines)
{
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (supervisor->state.children[role].phase != PHASE_UNUSED)
            add_check(lines, "", role_name(role), snapshot_problem(supervisor->keepers[role]));
    AUTO_ARENA struct arena arena = {0};
    struct hook_statuses hooks = runner_status(&arena, supervisor->runner);
    FOR_EACH(hook, &hooks) {
        const char *subject = NULL;
        json_t *notice = NULL;
        if (!hook->is_shown)
            continue;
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

static void serve_readiness(const struct supervisor *supervisor,
                            const struct server_request *request, struct server_response *response)
{
    bool passed = lifecycle_is_ready(&supervisor->state);
    response->status = passed ? 200 : 503;
    if (passed && !is_verbose(request->query)) {
        buffer_add_text(&response->body, "ok");
        return;
    }
    add_checks(supervisor, &response->body);
    buffer_format(&response->body, "readyz check %s\n", passed ? "passed" : "failed");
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

void routes_serve_public(const struct server_request *request, struct server_response *response,
                         void *context)
{
    struct supervisor *supervisor = context;
    if (text_equal(request->path, "/livez")) {
        buffer_add_text(&response->body, "ok");
    } else if (text_equal(request->path, "/readyz")) {
        serve_readiness(supervisor, request, response);
    } else if (text_equal(request->path, "/metrics")) {
        response->content_type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_format(supervisor, &response->body);
    } else if (text_equal(request->path, "/")) {
        serve_root(runner_console(supervisor->runner)->url, request, response);
    } else {
        response->status = 404;
        buffer_add_text(&response->body, "Not found. Try /livez, /readyz or /metrics.\n");
    }
}

void routes_serve_local(const struct server_request *request, struct server_response *response,
                        void *context)
{
    if (!text_equal(request->path, STATUS_ROUTE)) {
        routes_serve_public(request, response, context);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *snapshot = snapshot_take(context);
    response->content_type = "application/json";
    buffer_add_text(&response->body, json_to_pretty(&arena, snapshot));
}
