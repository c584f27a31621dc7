#include "hooks/common/ownership.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

static const char *version_of(const json_t *object)
{
    return json_text_at(object, "metadata.annotations." VERSION_ANNOTATION);
}

static json_t *open_annotations(json_t *object)
{
    return json_open_object(json_open_object(object, "metadata"), "annotations");
}

void ownership_mark(json_t *object, const json_t *stored)
{
    if (!stored || *version_of(stored))
        json_object_set_new(open_annotations(object), VERSION_ANNOTATION,
                            json_string(DAVIT_VERSION));
}

/* davit applies a user's manifests under its own name, so the operation counts too. */
static bool is_only_writer(const json_t *object)
{
    bool has_written = false;
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(json_at(object, "metadata.managedFields"), index, entry) {
        json_auto_t *fields = json_copy(json_at(entry, "fieldsV1"));
        json_object_del(fields, "f:metadata");
        json_object_del(fields, "f:status");
        if (json_object_size(fields) == 0)
            continue;
        if (!text_equal(json_text_at(entry, "manager"), "davit") ||
            !text_equal(json_text_at(entry, "operation"), "Update"))
            return false;
        has_written = true;
    }
    return has_written;
}

/* An edit that only takes a field away leaves no manager behind, but it raises the generation. */
static bool is_edited(const json_t *object)
{
    int64_t written = 1;
    text_parse_integer(json_text_at(object, "metadata.annotations." GENERATION_ANNOTATION),
                       &written);
    return json_integer_value(json_at(object, "metadata.generation")) > written;
}

json_t *ownership_update(const json_t *stored, void *fixed)
{
    if (!stored || !is_only_writer(stored) || is_edited(stored) ||
        strverscmp(version_of(stored), DAVIT_VERSION) > 0)
        return ownership_create(stored, fixed);
    json_t *updated = json_deep_copy(fixed);
    json_object_set_new(updated, "metadata", json_deep_copy(json_at(stored, "metadata")));
    json_object_set(updated, "status", json_at(stored, "status"));
    if (json_equal(updated, stored))
        return updated;
    json_int_t generation = json_integer_value(json_at(stored, "metadata.generation"));
    json_t *annotations = open_annotations(updated);
    json_object_update_missing(annotations, json_at(fixed, "metadata.annotations"));
    json_object_set_new(annotations, VERSION_ANNOTATION, json_string(DAVIT_VERSION));
    json_object_set_new(annotations, GENERATION_ANNOTATION,
                        json_sprintf("%" JSON_INTEGER_FORMAT, generation + 1));
    return updated;
}

json_t *ownership_create(const json_t *stored, void *fixed)
{
    return json_incref(stored ? (json_t *)stored : fixed);
}
