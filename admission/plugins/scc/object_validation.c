/* ValidateSecurityContextConstraints. */
#include "admission/plugins/guard.h"
#include "admission/plugins/scc/object.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

#define LOWER_ALPHANUMERIC "abcdefghijklmnopqrstuvwxyz0123456789"

enum {
    MAX_SYSCTL_BYTES = 253,
    MAX_SYSCTLS = 1000, /* in a list, as each is compared with each of the other list */
    MAX_ERRORS = 50,
};

struct validation {
    struct arena *arena;
    const json_t *scc;
    struct texts errors;
};

static void add(struct validation *validation, const char *path, const char *error)
{
    if (validation->errors.count < MAX_ERRORS)
        texts_add(validation->arena, &validation->errors,
                  arena_format(validation->arena, "%s: %s", path, error));
}

static void add_invalid(struct validation *validation, const char *path, const json_t *value,
                        const char *detail)
{
    if (validation->errors.count < MAX_ERRORS)
        add(validation, path, field_invalid(validation->arena, value, detail));
}

/* For the field at this path. */
static void reject(struct validation *validation, const char *path, const char *detail)
{
    add_invalid(validation, path, json_at(validation->scc, path), detail);
}

static void check_strategy(struct validation *validation, const char *path, const char *choices)
{
    struct arena *arena = validation->arena;
    struct texts valid = texts_split(arena, choices, ", ");
    json_auto_t *type = json_string(json_text_at(validation->scc, path));
    if (!texts_has(&valid, json_string_value(type)))
        add_invalid(validation, path, type,
                    arena_format(arena, "invalid strategy type.  Valid values are %s", choices));
}

static void check_groups(struct validation *validation, const char *key)
{
    struct arena *arena = validation->arena;
    const json_t *strategy = json_at(validation->scc, key);
    const char *type = json_text_at(strategy, "type");
    if (!text_equal(type, "MustRunAs") && !text_equal(type, "RunAsAny"))
        add(validation, arena_format(arena, "%s.type", key),
            arena_format(arena,
                         "Unsupported value: \"%.100s\": supported values: \"MustRunAs\", "
                         "\"RunAsAny\"",
                         type));
    size_t index = 0;
    const json_t *range = NULL;
    json_array_foreach(json_at(strategy, "ranges"), index, range) {
        const json_t *min = json_at(range, "min");
        const json_t *max = json_at(range, "max");
        const char *min_path = arena_format(arena, "%s.ranges[%zu].min", key, index);
        if (json_integer_value(min) < 0)
            add_invalid(validation, min_path, min, "min cannot be negative");
        if (json_integer_value(max) < 0)
            add_invalid(validation, arena_format(arena, "%s.ranges[%zu].max", key, index), max,
                        "max cannot be negative");
        if (json_integer_value(min) > json_integer_value(max))
            add_invalid(validation, min_path, range, "min cannot be greater than max");
    }
}

static void check_capabilities(struct validation *validation)
{
    static const char *const lists[] = {"defaultAddCapabilities", "allowedCapabilities"};
    json_auto_t *dropped = json_set_of(json_at(validation->scc, "requiredDropCapabilities"));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *detail = arena_format(
            validation->arena, "capability is listed in %s and requiredDropCapabilities", lists[i]);
        size_t index = 0;
        const json_t *name = NULL;
        json_array_foreach(json_at(validation->scc, lists[i]), index, name)
            if (json_object_get(dropped, json_string_value(name)))
                add_invalid(validation, lists[i], name, detail);
    }
    if (json_array_has_text(json_at(validation->scc, "allowedCapabilities"), "*") &&
        json_object_size(dropped) > 0)
        reject(validation, "requiredDropCapabilities",
               "required capabilities must be empty when all capabilities are allowed by a "
               "wildcard");
}

static void check_volumes(struct validation *validation)
{
    const json_t *volumes = json_at(validation->scc, "volumes");
    const json_t *drivers = json_at(validation->scc, "allowedFlexVolumes");
    if (json_array_has_text(volumes, "none") && json_array_size(volumes) > 1)
        reject(validation, "volumes", "if 'none' is specified, no other values are allowed");
    if (json_array_size(drivers) > 0 && !json_array_has_text(volumes, "flexVolume") &&
        !json_array_has_text(volumes, "*"))
        reject(validation, "allowedFlexVolumes",
               "volumes does not include 'flexVolume' or '*', so no flex volumes are allowed");
    for (size_t i = 0; i < json_array_size(drivers); i++)
        if (*json_text_at(json_array_get(drivers, i), "driver") == '\0')
            add(validation, arena_format(validation->arena, "allowedFlexVolumes[%zu].driver", i),
                "Required value: must specify a driver");
}

/* Dotted segments that start and end with a letter or a digit. The last may end with a star. */
static bool is_sysctl_pattern(const char *pattern)
{
    for (const char *segment = pattern; strlen(pattern) <= MAX_SYSCTL_BYTES;) {
        size_t length = strspn(segment, LOWER_ALPHANUMERIC "-_");
        bool starts_well = strspn(segment, LOWER_ALPHANUMERIC) > 0;
        if (text_equal(segment + length, "*"))
            return length == 0 || starts_well;
        if (!starts_well || !strchr(LOWER_ALPHANUMERIC, segment[length - 1]))
            return false;
        if (segment[length] != '.')
            return segment[length] == '\0';
        segment += length + 1;
    }
    return false;
}

static void reject_sysctl(struct validation *validation, const char *key, size_t index,
                          const char *detail)
{
    add_invalid(validation, arena_format(validation->arena, "%s[%zu]", key, index),
                json_array_get(json_at(validation->scc, key), index), detail);
}

static struct texts check_sysctl_list(struct validation *validation, const char *key)
{
    struct texts patterns = json_to_texts(validation->arena, json_at(validation->scc, key));
    if (patterns.count > MAX_SYSCTLS) {
        add(validation, key, "Too many: must have at most 1000 items");
        return (struct texts){0};
    }
    for (size_t i = 0; i < patterns.count; i++)
        if (!is_sysctl_pattern(patterns.items[i]))
            reject_sysctl(validation, key, i,
                          *patterns.items[i] ? "must have at most 253 characters, and be a "
                                               "sysctl's name or a prefix and a *"
                                             : "empty sysctl not allowed");
    if (texts_has(&patterns, "*") && patterns.count > 1)
        add(validation, arena_format(validation->arena, "%s.items", key),
            "Forbidden: if '*' is present, must not specify other sysctls");
    return patterns;
}

static void check_sysctls(struct validation *validation)
{
    static const char *const keys[] = {"allowedUnsafeSysctls", "forbiddenSysctls"};
    struct arena *arena = validation->arena;
    struct texts allowed = check_sysctl_list(validation, keys[0]);
    struct texts forbidden = check_sysctl_list(validation, keys[1]);
    for (size_t i = 0; i < allowed.count; i++) {
        for (size_t j = 0; j < forbidden.count && validation->errors.count < MAX_ERRORS; j++) {
            if (scc_sysctl_matches(forbidden.items[j], allowed.items[i]))
                reject_sysctl(validation, keys[0], i,
                              arena_format(arena, "sysctl overlaps with %s", forbidden.items[j]));
            else if (scc_sysctl_matches(allowed.items[i], forbidden.items[j]))
                reject_sysctl(validation, keys[1], j,
                              arena_format(arena, "sysctl overlaps with %s", allowed.items[i]));
        }
    }
}

bool scc_sysctl_matches(const char *pattern, const char *name)
{
    return text_ends(pattern, "*") ? strncmp(pattern, name, strlen(pattern) - 1) == 0
                                   : text_equal(pattern, name);
}

struct texts scc_validate(struct arena *arena, const json_t *scc)
{
    struct validation validation = {arena, scc, {0}};
    json_int_t priority = json_integer_value(json_at(scc, "priority"));
    const char *level = json_text_at(scc, "userNamespaceLevel");
    if (priority < 0 || priority > INT32_MAX)
        reject(&validation, "priority",
               priority < 0 ? "priority cannot be negative" : "must fit in 32 bits");
    check_strategy(&validation, "runAsUser.type",
                   "MustRunAs, MustRunAsNonRoot, MustRunAsRange, RunAsAny");
    if (json_integer_value(json_at(scc, "runAsUser.uid")) < 0)
        reject(&validation, "runAsUser.uid", "uid cannot be negative");
    check_strategy(&validation, "seLinuxContext.type", "MustRunAs, RunAsAny");
    check_groups(&validation, "fsGroup");
    check_groups(&validation, "supplementalGroups");
    check_capabilities(&validation);
    if (json_is_true(json_at(scc, "defaultAllowPrivilegeEscalation")) &&
        json_is_false(json_at(scc, "allowPrivilegeEscalation")))
        reject(&validation, "defaultAllowPrivilegeEscalation",
               "Cannot set DefaultAllowPrivilegeEscalation to true without also setting "
               "AllowPrivilegeEscalation to true");
    if (*level && !text_equal(level, "AllowHostLevel") && !text_equal(level, "RequirePodLevel"))
        reject(&validation, "userNamespaceLevel", "must be AllowHostLevel or RequirePodLevel");
    check_volumes(&validation);
    check_sysctls(&validation);
    return validation.errors;
}

static enum verdict validate(struct guard_call *call)
{
    struct error err;
    if (!scc_check_shape(call->object, &err))
        return guard_reject_invalid(call, err.text);
    struct texts errors = scc_validate(call->arena, call->object);
    return errors.count == 0 ? VERDICT_ALLOW
                             : guard_reject_invalid(call, field_errors_join(call->arena, &errors));
}

const struct guard scc_validation_guard = {
    .name = "ValidateSecurityContextConstraints",
    .follows = "SecurityContextConstraint",
    .rules =
        (const struct guard_rule[]){{SCC_GROUP, SCC_PLURAL, OPERATION_CREATE | OPERATION_UPDATE},
                                    {0}},
    .validate = validate,
};
