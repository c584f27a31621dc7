#include "admission/plugins/scc/constraint.h"

#include "admission/plugins/guard.h"
#include "admission/plugins/scc/object.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const struct {
    const char *name;
    int64_t power;
} strategies[] = {
    [RUN_AS_ANY] = {"RunAsAny", 40000},
    [MUST_RUN_AS] = {"MustRunAs", 10000},
    [MUST_RUN_AS_RANGE] = {"MustRunAsRange", 20000},
    [MUST_RUN_AS_NON_ROOT] = {"MustRunAsNonRoot", 30000},
};

static enum strategy read_strategy(const json_t *strategy)
{
    enum strategy type = MUST_RUN_AS_NON_ROOT;
    while (type > RUN_AS_ANY && !text_equal(strategies[type].name, json_text_at(strategy, "type")))
        type--;
    return type;
}

static struct id_strategy read_groups(struct arena *arena, const json_t *given)
{
    struct id_strategy strategy = {.type = read_strategy(given)};
    size_t index = 0;
    const json_t *range = NULL;
    json_array_foreach(json_at(given, "ranges"), index, range)
        LIST_APPEND(
            arena, &strategy.ranges,
            {json_integer_value(json_at(range, "min")), json_integer_value(json_at(range, "max"))});
    return strategy;
}

/* OpenShift stores an SCC that lacks these, and then refuses every pod of the cluster. */
static void read_user(struct scc *scc, const json_t *given)
{
    scc->user.type = read_strategy(given);
    bool is_range = scc->user.type == MUST_RUN_AS_RANGE;
    const json_t *min = json_at(given, is_range ? "uidRangeMin" : "uid");
    const json_t *max = json_at(given, is_range ? "uidRangeMax" : "uid");
    if (scc->user.type == MUST_RUN_AS && !min)
        scc->problem = "runAsUser: MustRunAs requires a UID";
    else if (is_range && !min != !max)
        scc->problem = "runAsUser: MustRunAsRange requires both uidRangeMin and uidRangeMax, or "
                       "neither";
    else if (min)
        LIST_APPEND(&scc->arena, &scc->user.ranges,
                    {json_integer_value(min), json_integer_value(max)});
}

static void read_rules(struct scc *scc)
{
    struct arena *arena = &scc->arena;
    const json_t *object = scc->object;
    scc->priority = json_integer_value(json_at(object, "priority"));
    scc->allows_privileged = json_is_true(json_at(object, "allowPrivilegedContainer"));
    scc->allows_escalation = json_is_true(json_at(object, "allowPrivilegeEscalation"));
    scc->allows_host_network = json_is_true(json_at(object, "allowHostNetwork"));
    scc->allows_host_ports = json_is_true(json_at(object, "allowHostPorts"));
    scc->allows_host_pid = json_is_true(json_at(object, "allowHostPID"));
    scc->allows_host_ipc = json_is_true(json_at(object, "allowHostIPC"));
    scc->requires_user_namespace =
        text_equal(json_text_at(object, "userNamespaceLevel"), "RequirePodLevel");
    scc->requires_read_only_root = json_is_true(json_at(object, "readOnlyRootFilesystem"));
    scc->default_escalation = json_at(object, "defaultAllowPrivilegeEscalation");

    read_user(scc, json_at(object, "runAsUser"));
    scc->fs_group = read_groups(arena, json_at(object, "fsGroup"));
    scc->supplemental_groups = read_groups(arena, json_at(object, "supplementalGroups"));
    scc->selinux = read_strategy(json_at(object, "seLinuxContext"));
    scc->selinux_options = json_at(object, "seLinuxContext.seLinuxOptions");

    scc->allowed_capabilities = json_set_of(json_at(object, "allowedCapabilities"));
    scc->added_capabilities = json_set_of(json_at(object, "defaultAddCapabilities"));
    scc->dropped_capabilities = json_set_of(json_at(object, "requiredDropCapabilities"));
    scc->volumes = json_set_of(json_at(object, "volumes"));
    scc->flex_drivers = json_object();
    size_t index = 0;
    const json_t *flex = NULL;
    json_array_foreach(json_at(object, "allowedFlexVolumes"), index, flex)
        json_object_set(scc->flex_drivers, json_text_at(flex, "driver"), json_true());
    scc->seccomp_profiles = json_to_texts(arena, json_at(object, "seccompProfiles"));
    scc->unsafe_sysctls = json_to_texts(arena, json_at(object, "allowedUnsafeSysctls"));
    scc->forbidden_sysctls = json_to_texts(arena, json_at(object, "forbiddenSysctls"));
}

static int64_t power_of_volumes(const struct scc *scc)
{
    static const char *const trivial[] = {"secret",      "configMap", "emptyDir",
                                          "downwardAPI", "projected", "none"};
    size_t others = json_object_size(scc->volumes);
    if (json_object_get(scc->volumes, "hostPath") || json_object_get(scc->volumes, "*"))
        return 200000;
    for (size_t i = 0; i < COUNT_OF(trivial); i++)
        others -= json_object_get(scc->volumes, trivial[i]) != NULL;
    return others > 0 ? 100000 : 0;
}

static bool names_all(const json_t *capabilities)
{
    for (size_t i = 0; i < json_array_size(capabilities); i++)
        if (text_equal_any_case(json_string_value(json_array_get(capabilities, i)), "ALL"))
            return true;
    return false;
}

static int64_t power_of_capabilities(const struct scc *scc)
{
    const json_t *allowed = json_at(scc->object, "allowedCapabilities");
    const json_t *dropped = json_at(scc->object, "requiredDropCapabilities");
    int64_t added = (int64_t)json_array_size(json_at(scc->object, "defaultAddCapabilities"));
    bool allows_all = names_all(allowed) || json_array_has_text(allowed, "*");
    int64_t power = 5000 + 300 * added +
                    (allows_all ? 4000 : 10 * (int64_t)json_array_size(allowed)) -
                    (names_all(dropped) ? 3000 : 50 * (int64_t)json_array_size(dropped));
    return MAX(0, MIN(power, 9999));
}

/* The weights are OpenShift's, since they decide which SCC a pod gets. */
static int64_t power_of(const struct scc *scc)
{
    return (scc->allows_privileged ? 1600000 : 0) + (scc->allows_host_ports ? 800000 : 0) +
           (scc->allows_host_network ? 400000 : 0) + power_of_volumes(scc) +
           strategies[scc->user.type].power + strategies[scc->selinux].power +
           power_of_capabilities(scc);
}

struct scc *scc_new(json_t *object)
{
    struct scc *scc = memory_alloc(sizeof *scc);
    json_auto_t *rules = json_copy(object);
    struct error err;
    json_object_del(rules, "metadata");
    scc->object = json_deep_copy(rules);
    scc->name = arena_copy(&scc->arena, json_text_at(object, "metadata.name"));
    scc->users = json_set_of(json_at(object, "users"));
    scc->groups = json_set_of(json_at(object, "groups"));
    if (!scc_check_shape(scc->object, &err)) {
        scc->problem = arena_copy(&scc->arena, err.text);
        return scc;
    }
    scc_set_defaults(scc->object);
    struct texts errors = scc_validate(&scc->arena, scc->object);
    if (errors.count > 0) {
        scc->problem = field_errors_join(&scc->arena, &errors);
        return scc;
    }
    read_rules(scc);
    scc->power = power_of(scc);
    return scc;
}

void scc_free(struct scc *scc)
{
    if (!scc)
        return;
    json_t *owned[] = {scc->object,
                       scc->users,
                       scc->groups,
                       scc->allowed_capabilities,
                       scc->added_capabilities,
                       scc->dropped_capabilities,
                       scc->volumes,
                       scc->flex_drivers};
    for (size_t i = 0; i < sizeof owned / sizeof(json_t *); i++)
        json_decref(owned[i]);
    arena_clear(&scc->arena);
    free(scc);
}

int scc_compare(const struct scc *left, const struct scc *right)
{
    if (left->priority != right->priority)
        return left->priority > right->priority ? -1 : 1;
    if (left->power != right->power)
        return left->power < right->power ? -1 : 1;
    return strcmp(left->name, right->name);
}
