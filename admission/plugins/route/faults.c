#include "admission/plugins/route/faults.h"

#include "lib/base/json.h"

void faults_add(struct faults *faults, const char *field, const char *error)
{
    if (!faults->first_field)
        faults->first_field = field;
    texts_add(faults->arena, &faults->errors, arena_format(faults->arena, "%s: %s", field, error));
}

void faults_add_invalid(struct faults *faults, const char *field, const json_t *value,
                        const char *detail)
{
    faults_add(faults, field, field_invalid(faults->arena, value, detail));
}

const char *faults_field(struct faults *faults, const char *parent, const char *path)
{
    return arena_format(faults->arena, "%s%s%s", parent, *parent ? "." : "", path);
}

/* The value is not shown, as it may hold a key. */
const json_t *faults_read(struct faults *faults, const json_t *owner, const char *parent,
                          const char *path, json_type type)
{
    static const char *const names[] = {[JSON_OBJECT] = "object",
                                        [JSON_ARRAY] = "array",
                                        [JSON_STRING] = "string",
                                        [JSON_INTEGER] = "integer"};
    const json_t *value = json_at(owner, path);
    if (!value || json_is_null(value))
        return NULL;
    if (json_typeof(value) == type)
        return value;
    faults_add(faults, faults_field(faults, parent, path),
               arena_format(faults->arena, "Invalid value: must be of type %s, not %s", names[type],
                            json_type_name(value)));
    return NULL;
}

const char *faults_read_text(struct faults *faults, const json_t *owner, const char *parent,
                             const char *path)
{
    const json_t *text = faults_read(faults, owner, parent, path, JSON_STRING);
    return text ? json_string_value(text) : "";
}
