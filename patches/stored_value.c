#include "patches/stored_value.h"

#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>
#include <time.h>

enum part_type {
    PART_TEXT,
    PART_BYTES,
    PART_INT32,
    PART_INT64,
    PART_BOOL,
    PART_TIME,
    PART_TEXT_MAP,
    PART_MESSAGE,
};

/* One field, in both encodings. A list of them ends with a zeroed one. */
struct part {
    const char *name;
    unsigned number;
    enum part_type type;
    bool repeats;
    const struct part *parts; /* what it holds in protobuf, if that is a message */
};

/* clang-format off */
#define SCALAR(name, number, type) {name, number, type, false, NULL}
#define TEXT(name, number) SCALAR(name, number, PART_TEXT)
#define TIME(name, number) {name, number, PART_TIME, false, time_parts}
#define TEXT_MAP(name, number) {name, number, PART_TEXT_MAP, false, pair_parts}
#define MESSAGE(name, number, parts) {name, number, PART_MESSAGE, false, parts}
#define MESSAGES(name, number, parts) {name, number, PART_MESSAGE, true, parts}

static const struct part time_parts[] = {
    SCALAR("seconds", 1, PART_INT64), SCALAR("nanos", 2, PART_INT32), {0}};
static const struct part pair_parts[] = {TEXT("key", 1), TEXT("value", 2), {0}};
static const struct part owner_parts[] = {
    TEXT("kind", 1), TEXT("name", 3), TEXT("uid", 4), TEXT("apiVersion", 5),
    SCALAR("controller", 6, PART_BOOL), SCALAR("blockOwnerDeletion", 7, PART_BOOL), {0}};
static const struct part manager_parts[] = {
    TEXT("manager", 1), TEXT("operation", 2), TEXT("apiVersion", 3), TIME("time", 4),
    TEXT("fieldsType", 6), TEXT("subresource", 8), {0}};
static const struct part metadata_parts[] = {
    TEXT("name", 1), TEXT("generateName", 2), TEXT("namespace", 3), TEXT("selfLink", 4),
    TEXT("uid", 5), TEXT("resourceVersion", 6), SCALAR("generation", 7, PART_INT64),
    TIME("creationTimestamp", 8), TIME("deletionTimestamp", 9),
    SCALAR("deletionGracePeriodSeconds", 10, PART_INT64),
    TEXT_MAP("labels", 11), TEXT_MAP("annotations", 12),
    MESSAGES("ownerReferences", 13, owner_parts), {"finalizers", 14, PART_TEXT, true, NULL},
    MESSAGES("managedFields", 17, manager_parts), {0}};
static const struct part service_parts[] = {
    TEXT("namespace", 1), TEXT("name", 2), SCALAR("port", 3, PART_INT32), {0}};
static const struct part spec_parts[] = {
    MESSAGE("service", 1, service_parts), TEXT("group", 2), TEXT("version", 3),
    SCALAR("insecureSkipTLSVerify", 4, PART_BOOL), SCALAR("caBundle", 5, PART_BYTES),
    SCALAR("groupPriorityMinimum", 7, PART_INT32), SCALAR("versionPriority", 8, PART_INT32), {0}};
static const struct part condition_parts[] = {
    TEXT("type", 1), TEXT("status", 2), TIME("lastTransitionTime", 3), TEXT("reason", 4),
    TEXT("message", 5), {0}};
static const struct part status_parts[] = {MESSAGES("conditions", 1, condition_parts), {0}};
static const struct part object_parts[] = {
    MESSAGE("metadata", 1, metadata_parts), MESSAGE("spec", 2, spec_parts),
    MESSAGE("status", 3, status_parts), {0}};

/* What follows "k8s\0" in a protobuf value. */
static const struct part type_parts[] = {TEXT("apiVersion", 1), TEXT("kind", 2), {0}};
static const struct part envelope_parts[] = {
    MESSAGE("type", 1, type_parts), MESSAGE("object", 2, object_parts),
    TEXT("contentEncoding", 3), TEXT("contentType", 4), {0}};
/* clang-format on */

static bool is_timestamp(const char *text)
{
    struct tm parts = {0};
    const char *rest = strlen(text) >= 20 && text[10] == 'T' && text[16] == ':'
                           ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts)
                           : NULL;
    if (rest && *rest == '.' && strspn(rest + 1, "0123456789") > 0)
        rest += 1 + strspn(rest + 1, "0123456789");
    int day = parts.tm_sec < 60 ? parts.tm_mday : -1; /* Go takes no leap second */
    timegm(&parts); /* which moves a day that its month does not have */
    return rest && parts.tm_mday == day &&
           (text_equal(rest, "Z") ||
            (strlen(rest) == 6 && text_equal(strptime(rest, "%z", &parts), "")));
}

static const char *find_json_problem(const struct part *parts, const json_t *object);

static bool json_fits(const struct part *part, json_t *value)
{
    AUTO_BUFFER struct buffer decoded = {0};
    const char *text = json_string_value(value);
    json_int_t number = json_integer_value(value);
    const char *key = NULL;
    json_t *member = NULL;
    switch (json_is_null(value) ? PART_TEXT : part->type) {
    case PART_TEXT:
        return text || json_is_null(value);
    case PART_BYTES:
        return text && !strpbrk(text, " \t") && base64_decode(text, &decoded);
    case PART_INT32:
        return json_is_integer(value) && number >= INT32_MIN && number <= INT32_MAX;
    case PART_INT64:
        return json_is_integer(value);
    case PART_BOOL:
        return json_is_boolean(value);
    case PART_TIME:
        return text && is_timestamp(text);
    case PART_TEXT_MAP:
        json_object_foreach(value, key, member)
            if (!json_is_string(member) && !json_is_null(member))
                return false;
        break;
    case PART_MESSAGE:
        break;
    }
    return json_is_object(value);
}

static const char *find_value_problem(const struct part *part, json_t *value)
{
    if (!json_fits(part, value))
        return part->name;
    return part->type == PART_MESSAGE ? find_json_problem(part->parts, value) : NULL;
}

/* The name of a field that has the wrong type, or NULL. */
static const char *find_json_problem(const struct part *parts, const json_t *object)
{
    const char *problem = NULL;
    for (const struct part *part = parts; part->name && !problem; part++) {
        json_t *value = json_object_get(object, part->name);
        if (!value || json_is_null(value))
            continue;
        if (!part->repeats)
            problem = find_value_problem(part, value);
        else if (!json_is_array(value))
            problem = part->name;
        for (size_t i = 0; part->repeats && !problem && i < json_array_size(value); i++)
            problem = find_value_problem(part, json_array_get(value, i));
    }
    return problem;
}

struct span {
    const unsigned char *next;
    const unsigned char *end;
};

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_DELIMITED = 2,
    WIRE_FIXED32 = 5,
};

static bool read_varint(struct span *span, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && span->next < span->end; shift += 7) {
        *number |= (uint64_t)(*span->next & 0x7f) << shift;
        if (*span->next++ < 0x80)
            return true;
    }
    return false;
}

static bool read_field(struct span *span, uint64_t *tag, struct span *content)
{
    uint64_t length = 0;
    if (!read_varint(span, tag) || *tag >> 3 == 0 || *tag > UINT32_MAX)
        return false;
    enum wire_type wire = *tag & 7;
    if (wire == WIRE_VARINT)
        return read_varint(span, &length);
    if (wire == WIRE_FIXED64 || wire == WIRE_FIXED32)
        length = wire == WIRE_FIXED64 ? 8 : 4;
    else if (wire != WIRE_DELIMITED || !read_varint(span, &length))
        return false;
    if (length > (uint64_t)(span->end - span->next))
        return false;
    *content = (struct span){span->next, span->next + length};
    span->next += length;
    return true;
}

/* Checks a message, and copies its text fields, and those of the messages in it, to `texts`. */
static bool read_message(const struct part *parts, struct span span, json_t *texts)
{
    while (span.next < span.end) {
        uint64_t tag = 0;
        struct span content = {span.next, span.next};
        if (!read_field(&span, &tag, &content))
            return false;
        const struct part *part = parts;
        while (part->name && part->number != tag >> 3)
            part++;
        if (!part->name)
            continue;
        bool is_number =
            part->type == PART_INT32 || part->type == PART_INT64 || part->type == PART_BOOL;
        if ((tag & 7) != (is_number ? WIRE_VARINT : WIRE_DELIMITED))
            return false;
        json_t *value = part->parts ? json_object()
                                    : json_stringn_nocheck((const char *)content.next,
                                                           (size_t)(content.end - content.next));
        json_object_set_new(texts, part->name, value);
        if (part->parts && !read_message(part->parts, content, value))
            return false;
    }
    return true;
}

static bool check_identity(const char *name, const json_t *type, const json_t *object,
                           struct error *err)
{
    const char *version = text_after(json_text_at(type, "apiVersion"), "apiregistration.k8s.io/");
    if (!text_equal(json_text_at(type, "kind"), "APIService") ||
        !(text_equal(version, "v1") || text_equal(version, "v1beta1")))
        return error_set(err, "the value is not an APIService of v1 or v1beta1");
    if (!text_equal(json_text_at(object, "metadata.name"), name))
        return error_set(err, "the value's metadata.name is not the name in its key");
    return true;
}

bool stored_value_check(const char *name, const char *bytes, size_t length, struct error *err)
{
    static const char protobuf_magic[4] = "k8s";
    if (length >= strlen("k8s:enc:") && memcmp(bytes, "k8s:enc:", strlen("k8s:enc:")) == 0)
        return error_set(err, "the value is encrypted, and may be bound to its key");
    if (length >= sizeof protobuf_magic &&
        memcmp(bytes, protobuf_magic, sizeof protobuf_magic) == 0) {
        const unsigned char *start = (const unsigned char *)bytes;
        json_auto_t *envelope = json_object();
        if (!read_message(envelope_parts,
                          (struct span){start + sizeof protobuf_magic, start + length}, envelope))
            return error_set(err, "the value is damaged protobuf, or not an APIService");
        return check_identity(name, json_at(envelope, "type"), json_at(envelope, "object"), err);
    }
    json_auto_t *object = json_loadb(bytes, length, 0, NULL);
    if (!object)
        return error_set(err, "the value is neither JSON nor protobuf");
    const char *problem = find_json_problem(object_parts, object);
    return check_identity(name, object, object, err) &&
           (!problem || error_set(err, "the value's field %s has the wrong type", problem));
}
