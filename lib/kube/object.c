#include "lib/kube/object.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/discovery.h"

#include <event2/util.h>
#include <string.h>
const json_t *object_condition(const json_t *object, const char *type)
{
    size_t index = 0;
    json_t *condition = NULL;
    json_array_foreach(json_at(object, "status.conditions"), index, condition)
        if (text_equal(json_text_at(condition, "type"), type))
            return condition;
    return NULL;
}

bool object_condition_holds(const json_t *object, const char *type)
{
    return text_equal(json_text_at(object_condition(object, type), "status"), "True");
}

const char *object_annotation(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(json_at(object, "metadata.annotations"), key));
}

int64_t object_version(const json_t *object)
{
    int64_t version = 0;
    text_parse_integer(json_text_at(object, "metadata.resourceVersion"), &version);
    return version;
}

json_t *object_time_now(bool with_microseconds)
{
    return json_string((with_microseconds ? clock_date_now() : clock_date(time(NULL))).text);
}

json_t *object_new_event(const char *name, json_t *involved, const char *type, const char *reason,
                         const char *message)
{
    return json_pack("{s:{s:s}, s:o, s:s, s:s, s:o, s:{s:s}, s:o, s:o, s:i}", "metadata", "name",
                     name, "involvedObject", involved, "type", type, "reason", reason, "message",
                     json_printable(message), "source", "component", "davit", "firstTimestamp",
                     object_time_now(false), "lastTimestamp", object_time_now(false), "count", 1);
}

json_t *object_new_uid(void)
{
    unsigned short words[8];
    evutil_secure_rng_get_bytes(words, sizeof words);
    return json_sprintf("%04x%04x-%04x-4%03x-8%03x-%04x%04x%04x", words[0], words[1], words[2],
                        words[3] & 0xfffU, words[4] & 0xfffU, words[5], words[6], words[7]);
}

const char *object_collection(struct arena *arena, const json_t *object)
{
    static const char *const endings[][2] = {{"ts", "ts"}, {"s", "ses"}, {"y", "ies"}, {"", "s"}};
    const char *kind = text_lower(arena, json_text_at(object, "kind"));
    const char *namespace = json_string_value(json_at(object, "metadata.namespace"));
    size_t i = 0;
    while (!text_ends(kind, endings[i][0]))
        i++;
    int stem = (int)(strlen(kind) - strlen(endings[i][0]));
    struct resource resource = {json_text_at(object, "apiVersion"),
                                .plural = arena_format(arena, "%.*s%s", stem, kind, endings[i][1]),
                                .is_namespaced = namespace != NULL};
    return resource_path(arena, &resource, namespace, NULL);
}
