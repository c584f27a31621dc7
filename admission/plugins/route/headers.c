#include "admission/plugins/route/headers.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

#define ACTIONS "spec.httpHeaders.actions"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    MAX_ACTIONS = 20,
    MAX_NAME_BYTES = 255,
    MAX_VALUE_BYTES = 16384,
};

static bool take(const char **text, const char *word)
{
    const char *rest = text_after(*text, word);
    *text = rest ? rest : *text;
    return rest != NULL;
}

/* What follows the brace of "%{+Q,-E}". */
static bool take_flags(const char **text)
{
    do {
        *text += **text == '+' || **text == '-';
        if (!take(text, "Q") && !take(text, "X") && !take(text, "E"))
            return false;
    } while (take(text, ","));
    return take(text, "}");
}

/* HAProxy's "[req.hdr(host),lower]", where `fetch` is "req.hdr(". */
static bool take_sample(const char **text, const char *fetch)
{
    if (!take(text, "["))
        return false;
    if (take(text, fetch)) {
        size_t length = strspn(*text, ALPHANUMERIC "-");
        *text += length;
        if (length == 0 || !take(text, ")"))
            return false;
    } else if (!take(text, "ssl_c_der")) {
        return false;
    }
    while (take(text, ","))
        if (!take(text, "lower") && !take(text, "base64"))
            return false;
    return take(text, "]");
}

static bool is_value(const char *text, const char *fetch)
{
    while (*text) {
        unsigned char byte = (unsigned char)*text++;
        if (byte < ' ' || byte == 0x7f)
            return false;
        if (byte == '%' && !take(&text, "%") &&
            ((take(&text, "{") && !take_flags(&text)) || !take_sample(&text, fetch)))
            return false;
    }
    return true;
}

static bool is_reserved(const char *name)
{
    static const char *const reserved[] = {"Cookie", "Proxy", "Set-Cookie",
                                           "Strict-Transport-Security"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_equal_any_case(name, reserved[i]))
            return true;
    return false;
}

static void check_name(struct faults *faults, const json_t *header, const char *parent,
                       struct texts *earlier)
{
    const char *name = faults_read_text(faults, header, parent, "name");
    const char *field = faults_field(faults, parent, "name");
    const json_t *value = json_at(header, "name");
    if (*name == '\0')
        faults_add(faults, field, "Required value");
    else if (strlen(name) > MAX_NAME_BYTES || name[strspn(name, ALPHANUMERIC "!#$%&'*+-.^_`|~")])
        faults_add_invalid(faults, field, value, "must be a header's name, of at most 255 bytes");
    else if (is_reserved(name))
        faults_add_invalid(faults, field, value, "a Route may not change this header");
    else if (texts_has(earlier, name))
        faults_add_invalid(faults, field, value, "the list has this header already");
    texts_add(faults->arena, earlier, name);
}

static void check_action(struct faults *faults, const json_t *header, const char *parent,
                         const char *fetch)
{
    const json_t *type = json_at(header, "action.type");
    const json_t *set = faults_read(faults, header, parent, "action.set", JSON_OBJECT);
    const char *value = faults_read_text(faults, header, parent, "action.set.value");
    const char *value_field = faults_field(faults, parent, "action.set.value");
    bool is_set = text_equal(json_string_value(type), "Set");
    if (!is_set && !text_equal(json_string_value(type), "Delete"))
        faults_add_invalid(faults, faults_field(faults, parent, "action.type"), type,
                           "must be Set or Delete");
    else if (!is_set && set)
        faults_add(faults, faults_field(faults, parent, "action.set"),
                   "Forbidden: only an action of type Set has it");
    else if (is_set && *value == '\0')
        faults_add(faults, value_field, "Required value");
    else if (strlen(value) > MAX_VALUE_BYTES)
        faults_add(faults, value_field, "Too long: may have at most 16384 bytes");
    else if (!is_value(value, fetch))
        faults_add_invalid(faults, value_field, json_at(set, "value"),
                           arena_format(faults->arena,
                                        "may have no control character, and a %% only as %%%%, "
                                        "%%[%sNAME)] or %%[ssl_c_der], with the converters lower "
                                        "and base64",
                                        fetch));
}

static size_t check_list(struct faults *faults, const json_t *actions, const char *key,
                         const char *fetch)
{
    const json_t *list = faults_read(faults, actions, ACTIONS, key, JSON_ARRAY);
    size_t count = json_array_size(list);
    struct texts names = {0};
    if (count > MAX_ACTIONS)
        faults_add(faults, faults_field(faults, ACTIONS, key), "Too many: may have at most 20");
    for (size_t i = 0; i < count && i < MAX_ACTIONS; i++) {
        const char *parent = arena_format(faults->arena, ACTIONS ".%s[%zu]", key, i);
        check_name(faults, json_array_get(list, i), parent, &names);
        check_action(faults, json_array_get(list, i), parent, fetch);
    }
    return count;
}

size_t route_check_headers(struct faults *faults, const json_t *headers)
{
    const json_t *actions =
        faults_read(faults, headers, "spec.httpHeaders", "actions", JSON_OBJECT);
    size_t count = check_list(faults, actions, "request", "req.hdr(");
    return count + check_list(faults, actions, "response", "res.hdr(");
}
