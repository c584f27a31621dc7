#include "patches/front_door/writer.h"

#include "lib/base/buffer.h"

void writer_add(struct writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = arena_take(writer->arena, memory_format_list(format, arguments));
    va_end(arguments);
    LIST_APPEND(writer->arena, &writer->lines, {.text = line});
}

void writer_set_origin(struct writer *writer, struct origin origin)
{
    writer->lines.items[writer->lines.count - 1].origin = origin;
}

const char *writer_quote(const struct writer *writer, const char *text)
{
    struct buffer word = {0};
    buffer_add_text(&word, "'");
    for (const char *c = text; *c; c++)
        buffer_format(&word, *c == '\'' ? "'\\%c'" : "%c", *c);
    buffer_add_text(&word, "'");
    return buffer_finish(writer->arena, &word);
}

const char *writer_refusal(const struct writer *writer, int code, const char *reason,
                           const char *message)
{
    json_auto_t *status = json_pack("{s:s, s:s, s:{}, s:s, s:s, s:s, s:i}", "kind", "Status",
                                    "apiVersion", "v1", "metadata", "status", "Failure", "message",
                                    message, "reason", reason, "code", code);
    AUTO_FREE char *text = json_dumps(status, JSON_COMPACT | JSON_ENSURE_ASCII);
    return arena_format(writer->arena,
                        "http-request return status %d content-type application/json string %s",
                        code, writer_quote(writer, text));
}
