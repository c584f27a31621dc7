#include "admission/plugins/guard.h"

#include "lib/base/json.h"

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
