#include "admission/plugins/guard.h"

#include "lib/base/buffer.h"
#include "lib/base/json.h"

#include <sys/param.h>

enum {
    MAX_VALUE_BYTES = 300,
    MAX_ERRORS = 100,
};

bool guard_has_phase(const struct guard *guard, enum guard_phase phase)
{
    if (phase == GUARD_AUTHORIZE)
        return guard->authorize != NULL;
    return (phase == GUARD_MUTATE ? guard->mutate : guard->validate) != NULL;
}

static const char *name_of(const struct guard_call *call)
{
    const char *name = call->request->name;
    if (*name == '\0')
        name = json_text_at(call->object, "metadata.name");
    return *name ? name : json_text_at(call->object, "metadata.generateName");
}

PRINTF_LIKE(2, 0) static void forbid(struct guard_call *call, const char *format, va_list arguments)
{
    const struct guard_request *request = call->request;
    AUTO_FREE char *reason = memory_format_list(format, arguments);
    call->code = 403;
    call->message = arena_format(call->arena, "%s%s%s \"%s\" is forbidden: %s", request->resource,
                                 *request->group ? "." : "", request->group, name_of(call), reason);
}

enum verdict guard_forbid(struct guard_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    forbid(call, format, arguments);
    va_end(arguments);
    return VERDICT_DENY;
}

enum verdict guard_wait(struct guard_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    forbid(call, format, arguments);
    va_end(arguments);
    return VERDICT_WAIT;
}

enum verdict guard_reject_invalid(struct guard_call *call, const char *errors)
{
    const char *group = call->request->group;
    call->code = 422;
    call->message = arena_format(call->arena, "%s%s%s \"%s\" is invalid: %s",
                                 json_text_at(call->object, "kind"), *group ? "." : "", group,
                                 name_of(call), errors);
    return VERDICT_DENY;
}

enum verdict guard_forbid_unless(struct guard_call *call, const struct access *access,
                                 const char *reason)
{
    enum access_answer answer = call->facts->may(access, FACT_FRESH, call->facts->context);
    if (answer == ACCESS_UNKNOWN)
        return guard_wait(call, "%s, and an access review got no answer", reason);
    return answer == ACCESS_ALLOWED ? VERDICT_ALLOW : guard_forbid(call, "%s", reason);
}

json_t *guard_read(struct guard_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = memory_format_list(format, arguments);
    va_end(arguments);
    return call->facts->read(path, READ_REQUIRED, call->facts->context);
}

void guard_warn(struct guard_call *call, const char *warning)
{
    json_array_append_new(call->warnings, json_printable(warning));
}

void guard_audit(struct guard_call *call, const char *key, const char *value)
{
    json_object_set_new(call->audit, key, json_printable(value));
}

static int add_until_full(const char *bytes, size_t length, void *context)
{
    struct buffer *text = context;
    buffer_add(text, bytes, length);
    return text->length < MAX_VALUE_BYTES ? 0 : -1;
}

/* It takes no longer for a long list or text than for a short one. */
const char *field_invalid(struct arena *arena, const json_t *value, const char *detail)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t length = MIN(json_string_length(value), MAX_VALUE_BYTES);
    while (json_is_string(value) && (json_string_value(value)[length] & 0xc0) == 0x80)
        length++; /* to the end of the character */
    json_auto_t *shown = json_is_string(value) ? json_stringn(json_string_value(value), length)
                                               : json_incref(value ? (json_t *)value : json_null());
    json_dump_callback(shown, add_until_full, &text, JSON_COMPACT | JSON_ENCODE_ANY);
    return arena_format(arena, "Invalid value: %.*s: %s", MAX_VALUE_BYTES, buffer_text(&text),
                        detail);
}

const char *field_errors_join(struct arena *arena, const struct texts *errors)
{
    struct texts shown = {errors->items, MIN(errors->count, MAX_ERRORS)};
    return errors->count == 1 ? errors->items[0]
                              : arena_format(arena, "[%s%s]", texts_join(arena, &shown, ", "),
                                             errors->count > MAX_ERRORS ? ", and more" : "");
}
