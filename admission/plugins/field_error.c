#include "admission/plugins/field_error.h"

enum {
    MAX_VALUE_BYTES = 300
};

const char *field_invalid(struct arena *arena, const json_t *value, const char *detail)
{
    AUTO_FREE char *text = json_dumps(value ? value : json_null(), JSON_COMPACT | JSON_ENCODE_ANY);
    return arena_format(arena, "Invalid value: %.*s: %s", MAX_VALUE_BYTES, text, detail);
}

const char *field_errors_join(struct arena *arena, const struct texts *errors)
{
    return errors->count == 1 ? errors->items[0]
                              : arena_format(arena, "[%s]", texts_join(arena, errors, ", "));
}
