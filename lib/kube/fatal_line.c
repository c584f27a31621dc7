#include "lib/kube/fatal_line.h"

#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char *after_marker(const char *line, const char *marker)
{
    const char *hit = strstr(line, marker);
    return hit ? hit + strlen(marker) : NULL;
}

/* The inside of a string in Go's quotes. */
static const char *unquote(struct arena *arena, const char *quoted)
{
    struct buffer text = {0};
    for (const char *c = quoted + 1; *c && *c != '"'; c++) {
        bool escaped = *c == '\\' && c[1];
        c += escaped;
        buffer_add(&text, escaped && strchr("nt", *c) ? " " : c, 1);
    }
    return buffer_finish(arena, &text);
}

/* kube-apiserver with --logging-format=json, and etcd from 3.5 on. */
static const char *find_json_verdict(struct arena *arena, const char *line)
{
    json_auto_t *entry = json_loads(line, 0, NULL);
    const char *message = json_text_at(entry, "msg");
    const char *level = json_text_at(entry, "level");
    const char *cause = json_text_at(entry, "error");
    if (text_equal(message, "command failed"))
        return arena_copy(arena, json_text_at(entry, "err"));
    if (text_equal(level, "fatal") || text_equal(level, "panic") ||
        text_equal(message, "failed to verify flags"))
        return arena_format(arena, "%s%s%s", message, *cause ? ": " : "", cause);
    return NULL;
}

static const char *find_verdict(struct arena *arena, const char *line)
{
    if (*line == '{')
        return find_json_verdict(arena, line);
    const char *text = after_marker(line, "] \"command failed\" err=");
    if (text)
        return *text == '"' ? unquote(arena, text) : text;
    if (line[0] == 'E' && strstr(line, "] \"Error starting controller"))
        return after_marker(line, "] ");
    if (line[0] == 'F' && isdigit((unsigned char)line[1]))
        return after_marker(line, "] ");
    if (text_after(line, "[ALERT]"))
        return after_marker(line, " : "); /* HAProxy's */
    if (text_after(line, "panic: ") || text_after(line, "fatal error: ") ||
        text_after(line, "flag provided but not defined"))
        return line;
    if (!isdigit((unsigned char)line[0]))
        return text_after(line, "Error: ");
    text = after_marker(line, " C | "); /* etcd 3.4's critical level */
    return text ? text : after_marker(line, "error verifying flags, ");
}

void fatal_line_scan(struct fatal_line *found, const char *line)
{
    AUTO_ARENA struct arena arena = {0};
    if (found->continues) {
        size_t used = strlen(found->text);
        found->continues = *line == '\t';
        if (found->continues)
            snprintf(found->text + used, sizeof found->text - used, "%s%s", used ? " " : "",
                     text_trim(&arena, line));
        return;
    }
    if (found->rank == LINE_FATAL || line[strspn(line, " \t\r")] == '\0')
        return;
    const char *verdict = find_verdict(&arena, line);
    found->rank = verdict ? LINE_FATAL : LINE_ORDINARY;
    found->continues = text_equal(verdict, "<");
    snprintf(found->text, sizeof found->text, "%s",
             found->continues ? "" : text_trim(&arena, verdict ? verdict : line));
}
