#include "patches/stored_value.h"

#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/grpc.h"

#include <stored.pb-c.h>
#include <string.h>
#include <time.h>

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

static bool is_text_map(json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
        if (!json_is_string(member) && !json_is_null(member))
            return false;
    return json_is_object(value);
}

static bool json_fits(const ProtobufCFieldDescriptor *field, json_t *value)
{
    AUTO_BUFFER struct buffer decoded = {0};
    const char *text = json_string_value(value);
    json_int_t number = json_integer_value(value);
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return text != NULL;
    case PROTOBUF_C_TYPE_BYTES:
        return text && !strpbrk(text, " \t") && base64_decode(text, &decoded);
    case PROTOBUF_C_TYPE_INT32:
        return json_is_integer(value) && number >= INT32_MIN && number <= INT32_MAX;
    case PROTOBUF_C_TYPE_INT64:
        return json_is_integer(value);
    case PROTOBUF_C_TYPE_UINT32:
        return json_is_boolean(value);
    default:
        if (field->descriptor == &stored__time__descriptor)
            return text && is_timestamp(text);
        return field->descriptor == &stored__pair__descriptor ? is_text_map(value)
                                                              : json_is_object(value);
    }
}

static const char *find_json_problem(const ProtobufCMessageDescriptor *message,
                                     const json_t *object);

static const char *find_value_problem(const ProtobufCFieldDescriptor *field, json_t *value)
{
    if (!value || json_is_null(value))
        return NULL;
    if (!json_fits(field, value))
        return field->name;
    return json_is_object(value) ? find_json_problem(field->descriptor, value) : NULL;
}

/* The name of a field that has the wrong type, or NULL. */
static const char *find_json_problem(const ProtobufCMessageDescriptor *message,
                                     const json_t *object)
{
    const char *problem = NULL;
    for (unsigned i = 0; i < message->n_fields && !problem; i++) {
        const ProtobufCFieldDescriptor *field = &message->fields[i];
        json_t *value = json_object_get(object, field->name);
        if (field->label != PROTOBUF_C_LABEL_REPEATED ||
            field->descriptor == &stored__pair__descriptor) {
            problem = find_value_problem(field, value);
            continue;
        }
        if (value && !json_is_null(value) && !json_is_array(value))
            problem = field->name;
        for (size_t j = 0; j < json_array_size(value) && !problem; j++)
            problem = find_value_problem(field, json_array_get(value, j));
    }
    return problem;
}

static bool check_identity(const char *key_name, const char *api_version, const char *kind,
                           const char *name, struct error *err)
{
    const char *version = text_after(api_version, "apiregistration.k8s.io/");
    if (!text_equal(kind, "APIService") ||
        !(text_equal(version, "v1") || text_equal(version, "v1beta1")))
        return error_set(err, "the value is not an APIService of v1 or v1beta1");
    if (!text_equal(name ? name : "", key_name))
        return error_set(err, "the value's metadata.name is not the name in its key");
    return true;
}

/* protobuf-c takes a field numbered 0 for an unknown one, if its tag is written in two bytes. One
 * flipped bit makes such a tag of an empty field, and kube-apiserver refuses it. */
static bool has_field_zero(const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        if (message->unknown_fields[i].tag == 0)
            return true;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const void *member = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        bool repeats = field->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage *const *children = repeats ? *(void *const *)member : member;
        for (size_t j = 0; j < (repeats ? *(const size_t *)quantifier : 1); j++)
            if (children[j] && has_field_zero(children[j]))
                return true;
    }
    return false;
}

/* NULL if it is damaged. */
static const void *unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                          const void *bytes, size_t length)
{
    const ProtobufCMessage *message = grpc_unpack(arena, type, bytes, length);
    return message && !has_field_zero(message) ? message : NULL;
}

static bool check_protobuf(const char *name, const char *bytes, size_t length, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const Stored__Envelope *envelope = unpack(&arena, &stored__envelope__descriptor, bytes, length);
    const Stored__Object *object = envelope ? unpack(&arena, &stored__object__descriptor,
                                                     envelope->object.data, envelope->object.len)
                                            : NULL;
    if (!object)
        return error_set(err, "the value is damaged protobuf, or not an APIService");
    const Stored__Type *type = envelope->type;
    return check_identity(name, type ? type->apiversion : NULL, type ? type->kind : NULL,
                          object->metadata ? object->metadata->name : NULL, err);
}

bool stored_value_check(const char *name, const char *bytes, size_t length, struct error *err)
{
    static const char magic[4] = "k8s";
    if (length >= strlen("k8s:enc:") && memcmp(bytes, "k8s:enc:", strlen("k8s:enc:")) == 0)
        return error_set(err, "the value is encrypted, and may be bound to its key");
    if (length >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0)
        return check_protobuf(name, bytes + sizeof magic, length - sizeof magic, err);
    json_auto_t *object = json_loadb(bytes, length, 0, NULL);
    if (!object)
        return error_set(err, "the value is neither JSON nor protobuf");
    const char *problem = find_json_problem(&stored__object__descriptor, object);
    return check_identity(name, json_text_at(object, "apiVersion"), json_text_at(object, "kind"),
                          json_text_at(object, "metadata.name"), err) &&
           (!problem || error_set(err, "the value's field %s has the wrong type", problem));
}
