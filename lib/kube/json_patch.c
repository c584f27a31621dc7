#include "lib/kube/json_patch.h"

#include "lib/base/buffer.h"

#include <string.h>

static void add_operation(json_t *patch, const char *kind, const struct buffer *path, json_t *value)
{
    json_array_append_new(patch, json_pack("{s:s, s:s, s:O*}", "op", kind, "path",
                                           buffer_text(path), "value", value));
}

static void enter_key(struct buffer *path, const char *key)
{
    buffer_add_text(path, "/");
    while (*key) {
        size_t plain = strcspn(key, "~/");
        buffer_add(path, key, plain);
        key += plain;
        if (*key)
            buffer_add_text(path, *key++ == '~' ? "~0" : "~1");
    }
}

static void leave(struct buffer *path, size_t length)
{
    path->data[path->length = length] = '\0';
}

static void compare(json_t *before, json_t *after, struct buffer *path, json_t *patch);

static void compare_member(json_t *before, json_t *after, const char *key, struct buffer *path,
                           json_t *patch)
{
    size_t length = path->length;
    enter_key(path, key);
    if (before && after)
        compare(before, after, path, patch);
    else
        add_operation(patch, after ? "add" : "remove", path, after);
    leave(path, length);
}

static void compare(json_t *before, json_t *after, struct buffer *path, json_t *patch)
{
    const char *key = NULL;
    json_t *value = NULL;
    size_t index = 0;
    if (before == after)
        return;
    if (json_is_object(before) && json_is_object(after)) {
        json_object_foreach(before, key, value)
            if (!json_object_get(after, key))
                compare_member(value, NULL, key, path, patch);
        json_object_foreach(after, key, value)
            compare_member(json_object_get(before, key), value, key, path, patch);
    } else if (json_is_array(before) && json_is_array(after) &&
               json_array_size(before) == json_array_size(after)) {
        size_t length = path->length;
        json_array_foreach(after, index, value) {
            buffer_format(path, "/%zu", index);
            compare(json_array_get(before, index), value, path, patch);
            leave(path, length);
        }
    } else if (!json_equal(before, after)) {
        add_operation(patch, "replace", path, after);
    }
}

json_t *json_patch_make(json_t *before, json_t *after)
{
    AUTO_BUFFER struct buffer path = {0};
    json_t *patch = json_array();
    compare(before, after, &path, patch);
    return patch;
}
