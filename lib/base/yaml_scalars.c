#include "lib/base/yaml_scalars.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum {
    MAX_FLOW_DEPTH = 64 /* libyaml's time grows with the square of it */
};

/* Without any byte-order mark, which libyaml does not count. */
static char *to_utf8(const char *bytes, size_t length)
{
    bool is_utf16 =
        length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    size_t room = 2 * length;
    char *text = memory_alloc(room + 1);
    char *next = text;
    iconv_t converter = iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8");
    iconv(converter, (char **)&bytes, &length, &next, &room);
    iconv_close(converter);
    if (length > 0)
        *text = '\0';
    if (text_after(text, "\xef\xbb\xbf"))
        memmove(text, text + 3, strlen(text + 3) + 1);
    return text;
}

/* libyaml counts characters. */
struct cursor {
    const char *next;
    size_t index;
};

static void advance(struct cursor *cursor, size_t index, struct buffer *copy)
{
    const char *start = cursor->next;
    for (; cursor->index < index && *cursor->next; cursor->index++)
        while ((*++cursor->next & 0xc0) == 0x80)
            continue;
    if (copy)
        buffer_add(copy, start, (size_t)(cursor->next - start));
}

static void replace(struct cursor *cursor, const yaml_token_t *token, const char *text,
                    struct buffer *result)
{
    json_auto_t *string = json_string(text);
    AUTO_FREE char *quoted = json_dump_safely(string, JSON_ENCODE_ANY);
    advance(cursor, token->start_mark.index, result);
    advance(cursor, token->end_mark.index, NULL);
    buffer_add_text(result, quoted);
    if (cursor->next[-1] == '\n') /* a block takes in the end of its last line */
        buffer_add_text(result, "\n");
}

bool yaml_scalars_visit(const char *bytes, size_t length, yaml_scalar_visitor *visit, void *context,
                        struct buffer *result)
{
    AUTO_FREE char *text = to_utf8(bytes, length);
    AUTO_FREE char *key = NULL;
    struct cursor cursor = {.next = text};
    yaml_token_type_t last = YAML_NO_TOKEN;
    yaml_parser_t parser;
    yaml_token_t token;
    memory_check(yaml_parser_initialize(&parser) ? &parser : NULL);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    while (last != YAML_STREAM_END_TOKEN && parser.flow_level <= MAX_FLOW_DEPTH &&
           yaml_parser_scan(&parser, &token)) {
        const char *value =
            token.type == YAML_SCALAR_TOKEN ? (char *)token.data.scalar.value : NULL;
        const char *other =
            value && key && last != YAML_KEY_TOKEN ? visit(key, value, context) : NULL;
        if (value && last == YAML_KEY_TOKEN)
            memory_set_text(&key, value);
        if (other && result)
            replace(&cursor, &token, other, result);
        last = token.type;
        yaml_token_delete(&token);
    }
    yaml_parser_delete(&parser);
    advance(&cursor, SIZE_MAX, result);
    return last == YAML_STREAM_END_TOKEN && key;
}
