#include "patches/front_door/writer.h"

#include "lib/base/buffer.h"

#include <string.h>

/* The console URL's path, without a last slash; NULL if it has none. */
static const char *console_path(const struct writer *writer)
{
    struct url url;
    if (!writer->facts->console_url ||
        !address_parse_url(writer->arena, writer->facts->console_url, &url))
        return NULL;
    size_t length = strcspn(url.path, "?#");
    while (length > 0 && url.path[length - 1] == '/')
        length--;
    return length > 0 ? arena_slice(writer->arena, url.path, length) : NULL;
}

bool handlers_proxy_console(const struct writer *writer)
{
    return writer->facts->console_service.host && console_path(writer);
}

/* A header's value is a format, in which "%" starts a variable. */
static const char *escape_format(struct arena *arena, const char *text)
{
    struct buffer escaped = {0};
    for (const char *c = text; *c; c++)
        buffer_format(&escaped, *c == '%' ? "%%%c" : "%c", *c);
    return buffer_finish(arena, &escaped);
}

static void write_console(struct writer *writer)
{
    const char *url = writer->facts->console_url;
    const char *answer =
        "503 hdr Retry-After 3 content-type text/plain string 'There is no web console yet.'";
    if (url)
        answer = arena_format(writer->arena, "302 hdr Location %s",
                              writer_quote(writer, escape_format(writer->arena, url)));
    writer_add(writer, "  acl wants_html req.fhdr(accept) -m reg -i '(^|[,; ])text/html($|[,; ])'");
    writer_add(writer,
               "  acl wants_json req.fhdr(accept) -m reg -i '(^|[,; ])application/json($|[,; ])'");
    writer_add(writer,
               "  http-request return status %s if { path / } wants_html || { path / } !wants_json "
               "{ req.fhdr(user-agent) -m beg Mozilla }",
               answer);
    if (!handlers_proxy_console(writer))
        return;
    const char *path = console_path(writer);
    writer_add(writer, "  acl console path -m str %s", writer_quote(writer, path));
    writer_add(writer, "  acl console path -m beg %s",
               writer_quote(writer, arena_format(writer->arena, "%s/", path)));
    writer_add(writer, "  http-request set-var(txn.console) bool(1) if console !{ path,url_dec -m "
                       "reg '^/+(api|apis|oapi|healthz|livez|readyz|version)(/|$)' }");
}

/* Returns the condition under which the rule matches. */
static const char *write_rule(struct writer *writer, const struct agent_rule *rule)
{
    const char *name = arena_format(writer->arena, "rule_%zu", writer->lines.count);
    if (rule->regex.text)
        writer_add(writer, "  acl %s var(txn.agent) -m reg -- %s", name,
                   writer_quote(writer, rule->regex.text));
    else
        writer_add(writer, "  acl %s always_true", name);
    writer_set_origin(writer, rule->regex.origin);
    FOR_EACH(verb, &rule->verbs) {
        writer_add(writer, "  acl %s_verb method -m str -i -- %s", name,
                   writer_quote(writer, verb->text));
        writer_set_origin(writer, verb->origin);
    }
    return rule->verbs.count > 0 ? arena_format(writer->arena, "%s %s_verb", name, name) : name;
}

static void write_refusal(struct writer *writer, struct value message, const char *condition)
{
    message = message.text ? message : writer->plan->door.default_message;
    const char *text =
        message.text ? message.text : "this client is not allowed here; it may be too old";
    writer_add(writer, "  %s if resource %s", writer_refusal(writer, 403, "Forbidden", text),
               condition);
    writer_set_origin(writer, message.origin);
}

static void write_agent_rules(struct writer *writer)
{
    const struct front_door_plan *door = &writer->plan->door;
    if (door->required.count + door->denied.count == 0)
        return;
    writer_add(writer,
               "  acl resource path,url_dec -m reg '^/+(api/[^/]*|apis/[^/]*/[^/]*)/+[^/]'");
    writer_add(writer, "  http-request set-var-fmt(txn.agent) %%[req.fhdr(user-agent,1)]");
    FOR_EACH(rule, &door->required) {
        const char *condition = write_rule(writer, rule);
        writer_add(writer, "  http-request set-var(txn.welcome) bool(1) if %s", condition);
    }
    if (door->required.count > 0)
        write_refusal(writer, door->default_message, "!{ var(txn.welcome) -m bool }");
    FOR_EACH(rule, &door->denied)
        write_refusal(writer, rule->message, write_rule(writer, rule));
}

void handlers_write_rules(struct writer *writer)
{
    const struct value *metadata = &writer->plan->door.oauth_metadata;
    write_console(writer);
    if (metadata->text) {
        writer_add(writer,
                   "  http-request return status 200 content-type application/json "
                   "file " DOOR_OAUTH_METADATA " hdr Access-Control-Allow-Origin * if { path "
                   "/.well-known/oauth-authorization-server }");
        writer_set_origin(writer, metadata->origin);
    }
    write_agent_rules(writer);
}
