#include "lib/base/document_text.h"

#include "lib/base/buffer.h"
#include "lib/base/lookalike.h"
#include "lib/base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <yaml.h>

int document_text_line(const struct document_text *text, size_t zero_based)
{
    const struct node *container = text->container;
    int line = (int)MIN(zero_based, INT_MAX / 4) + 1;
    if (!container)
        return line;
    return container->line + (container->style == STYLE_LITERAL ? line : 0);
}

static size_t line_at_offset(const struct document_text *text, size_t offset)
{
    size_t line = 0;
    for (size_t i = 0; i < offset && i < text->length; i++)
        line += text->bytes[i] == '\n';
    return line;
}

static size_t offset_of_line(const struct document_text *text, size_t line)
{
    size_t i = 0;
    for (; line > 0 && i < text->length; i++)
        line -= text->bytes[i] == '\n';
    return i;
}

/* libyaml has several words for this mistake, and none of them says what to do. */
static bool is_indented_with_tab(const struct document_text *text, size_t line)
{
    size_t i = offset_of_line(text, line);
    while (i < text->length && (text->bytes[i] == ' ' || text->bytes[i] == '\0'))
        i++;
    return i < text->length && text->bytes[i] == '\t';
}

/* The parser notices what such a character has done only on one of the next lines. */
static void blame_lookalike(const struct document_text *text, size_t line, struct buffer *reason)
{
    const size_t lines_before = 2;
    size_t start = offset_of_line(text, line - MIN(line, lines_before));
    start += text_after(text->bytes + start, "\ufeff") && start == 0 ? strlen("\ufeff") : 0;
    struct lookalike found =
        lookalike_find(text->bytes + start, offset_of_line(text, line + 1) - start);
    if (found.name)
        buffer_format(reason, "; line %d has %s, so retype it",
                      document_text_line(text, line_at_offset(text, start + found.offset)),
                      found.name);
    else
        buffer_add_text(reason, "; check the indentation, quotes and brackets");
}

static void explain_encoding(const yaml_parser_t *parser, struct buffer *reason)
{
    /* A NUL is most likely half of a character in UTF-16 that has no byte-order mark. */
    bool is_control =
        text_after(parser->problem, "control characters") && parser->problem_value != 0;
    buffer_format(reason, "%s; %s", parser->problem,
                  is_control ? "write one as an escape in double quotes, like \"\\x7f\""
                             : "save the file as UTF-8 text");
}

static void explain_syntax(const yaml_parser_t *parser, const struct document_text *text,
                           struct buffer *reason)
{
    if (!text_after(parser->context, "while parsing a flow") &&
        is_indented_with_tab(text, parser->problem_mark.line)) {
        buffer_add_text(reason, "this line is indented with a tab; YAML needs spaces");
        return;
    }
    buffer_format(reason, "not valid YAML or JSON: %s", parser->problem);
    if (parser->context)
        buffer_format(reason, " %s from line %d", parser->context,
                      document_text_line(text, parser->context_mark.line));
    blame_lookalike(text, parser->problem_mark.line, reason);
}

void document_text_explain(const yaml_parser_t *parser, const struct document_text *text,
                           struct error *err)
{
    if (parser->error == YAML_MEMORY_ERROR)
        memory_check(NULL);
    AUTO_BUFFER struct buffer reason = {0};
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        line = line_at_offset(text, parser->problem_offset);
        explain_encoding(parser, &reason);
    } else {
        explain_syntax(parser, text, &reason);
    }
    error_write(err, "%s:%d: %s", text->source->name, document_text_line(text, line), reason.data);
}
