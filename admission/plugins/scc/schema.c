#include "admission/plugins/scc/schema.h"

#include "lib/base/arena.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

/* What becomes of a field that is absent or empty. */
enum presence {
    OMITTED,  /* an empty list or text, or a zero, is left out */
    OPTIONAL, /* only null is left out */
    REQUIRED, /* it is written as false or null */
    WRITTEN,  /* it is written as [] or {} */
};

struct property {
    const char *name;
    const char *type; /* of the value, or of its items if `is_list` */
    bool is_list;
    enum presence presence;
    const struct property *members; /* of an object, up to one with no name */
};

/* clang-format off */
static const struct property range[] = {
    {"min", "integer", false, OMITTED, NULL},
    {"max", "integer", false, OMITTED, NULL},
    {0},
};
static const struct property group_strategy[] = {
    {"type", "string", false, OMITTED, NULL},
    {"ranges", "object", true, OMITTED, range},
    {0},
};
static const struct property user_strategy[] = {
    {"type", "string", false, OMITTED, NULL},
    {"uid", "integer", false, OPTIONAL, NULL},
    {"uidRangeMin", "integer", false, OPTIONAL, NULL},
    {"uidRangeMax", "integer", false, OPTIONAL, NULL},
    {0},
};
static const struct property selinux_options[] = {
    {"user", "string", false, OMITTED, NULL},
    {"role", "string", false, OMITTED, NULL},
    {"type", "string", false, OMITTED, NULL},
    {"level", "string", false, OMITTED, NULL},
    {0},
};
static const struct property selinux_strategy[] = {
    {"type", "string", false, OMITTED, NULL},
    {"seLinuxOptions", "object", false, OPTIONAL, selinux_options},
    {0},
};
static const struct property flex_volume[] = {
    {"driver", "string", false, OPTIONAL, NULL},
    {0},
};
static const struct property properties[] = {
    {"priority", "integer", false, REQUIRED, NULL},
    {"allowPrivilegedContainer", "boolean", false, REQUIRED, NULL},
    {"allowHostDirVolumePlugin", "boolean", false, REQUIRED, NULL},
    {"allowHostNetwork", "boolean", false, REQUIRED, NULL},
    {"allowHostPorts", "boolean", false, REQUIRED, NULL},
    {"allowHostPID", "boolean", false, REQUIRED, NULL},
    {"allowHostIPC", "boolean", false, REQUIRED, NULL},
    {"readOnlyRootFilesystem", "boolean", false, REQUIRED, NULL},
    {"allowPrivilegeEscalation", "boolean", false, OPTIONAL, NULL},
    {"defaultAllowPrivilegeEscalation", "boolean", false, OPTIONAL, NULL},
    {"userNamespaceLevel", "string", false, OMITTED, NULL},
    {"allowedCapabilities", "string", true, REQUIRED, NULL},
    {"defaultAddCapabilities", "string", true, REQUIRED, NULL},
    {"requiredDropCapabilities", "string", true, REQUIRED, NULL},
    {"volumes", "string", true, REQUIRED, NULL},
    {"allowedFlexVolumes", "object", true, OMITTED, flex_volume},
    {"seccompProfiles", "string", true, OMITTED, NULL},
    {"allowedUnsafeSysctls", "string", true, OMITTED, NULL},
    {"forbiddenSysctls", "string", true, OMITTED, NULL},
    {"users", "string", true, WRITTEN, NULL},
    {"groups", "string", true, WRITTEN, NULL},
    {"runAsUser", "object", false, WRITTEN, user_strategy},
    {"seLinuxContext", "object", false, WRITTEN, selinux_strategy},
    {"fsGroup", "object", false, WRITTEN, group_strategy},
    {"supplementalGroups", "object", false, WRITTEN, group_strategy},
    {0},
};
/* clang-format on */

static bool check_members(json_t *object, const struct property *members, struct error *err);

static bool check_value(json_t *value, const struct property *property, struct error *err)
{
    if (!text_equal(json_type_name(value), property->type))
        return error_set(err, ": must be of type %s", property->type);
    return !property->members || check_members(value, property->members, err) ||
           error_set(err, ".%s", err->text);
}

static bool check_members(json_t *object, const struct property *members, struct error *err)
{
    for (const struct property *each = members; each->name; each++) {
        json_t *value = json_object_get(object, each->name);
        if (!value || json_is_null(value))
            continue;
        if (!each->is_list && !check_value(value, each, err))
            return error_set(err, "%s%s", each->name, err->text);
        if (each->is_list && !json_is_array(value))
            return error_set(err, "%s: must be of type array", each->name);
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!check_value(json_array_get(value, i), each, err))
                return error_set(err, "%s[%zu]%s", each->name, i, err->text);
    }
    return true;
}

bool scc_check_shape(json_t *scc, struct error *err)
{
    return check_members(scc, properties, err);
}

static bool is_empty(const json_t *value)
{
    return json_array_size(value) == 0 && json_string_length(value) == 0 &&
           json_integer_value(value) == 0;
}

static json_t *make_empty(const struct property *property)
{
    if (property->presence == WRITTEN)
        return property->is_list ? json_array() : json_object();
    return text_equal(property->type, "boolean") ? json_false() : json_null();
}

static void normalize(json_t *object, const struct property *members)
{
    for (const struct property *each = members; each && each->name; each++) {
        json_t *value = json_object_get(object, each->name);
        bool is_unset = !value || json_is_null(value);
        if (is_unset && each->presence >= REQUIRED)
            json_object_set_new(object, each->name, make_empty(each));
        else if (is_unset || (each->presence == OMITTED && is_empty(value)))
            json_object_del(object, each->name);
        else if (!each->is_list)
            normalize(value, each->members);
        else
            for (size_t i = 0; i < json_array_size(value); i++)
                normalize(json_array_get(value, i), each->members);
    }
}

void scc_normalize(json_t *scc)
{
    normalize(scc, properties);
}
