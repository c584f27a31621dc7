#include "flags/companion.h"

#include "flags/controllers.h"
#include "flags/layer.h"
#include "flags/translate.h"
#include "flags/vet.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define K "kubernetesMasterConfig."

static const struct {
    const char *program;
    const char *user;
    const char *arguments;
} kinds[COMPANION_KINDS] = {
    {"kube-controller-manager", "system:kube-controller-manager", K "controllerArguments"},
    {"kube-scheduler", "system:kube-scheduler", K "schedulerArguments"},
};

const char *companion_program(enum companion_kind kind)
{
    return kinds[kind].program;
}

const char *companion_user(enum companion_kind kind)
{
    return kinds[kind].user;
}

/* These fields have no type in the table, so that a mistake in one stops only those who use it. */
static struct setting read_field(struct plan *plan, const char *path, enum field_type type)
{
    struct setting setting = *config_field(plan->config, path);
    setting_read(&plan->findings, type, &setting);
    return setting;
}

static bool takes_path(const char *flag)
{
    return text_ends(flag, "-file") || text_ends(flag, "-dir") || text_ends(flag, "config") ||
           strstr(flag, "-filepath-");
}

static struct settings read_arguments(struct plan *plan, enum companion_kind kind)
{
    struct setting section = read_field(plan, kinds[kind].arguments, TYPE_MAPPING);
    struct settings arguments = {0};
    for (size_t i = 0; section.node && i < section.node->count; i++) {
        struct setting argument = setting_member(plan->arena, &section, &section.node->items[i]);
        argument.name = layer_flag_name(plan->arena, argument.name);
        setting_read(&plan->findings, takes_path(argument.name) ? TYPE_PATHS : TYPE_TEXTS,
                     &argument);
        LIST_APPEND(plan->arena, &arguments, argument);
    }
    return arguments;
}

/* A flag that the config has no say in. */
static void impose(struct plan *plan, const char *name, const char *text, const char *why)
{
    struct origin origin = {.path = arena_format(plan->arena, "davit: %s", why)};
    struct flag *flag = plan_open_flag(plan, name, origin);
    if (flag->values.count > 0 && !text_equal(plan_text(plan, name), text))
        findings_add(&plan->findings, FATE_DROPPED, flag->origin, "davit sets this itself: %s",
                     why);
    *flag = (struct flag){.name = name, .origin = origin};
    LIST_APPEND(plan->arena, &flag->values, {text, origin, true});
}

static void suggest(struct plan *plan, const char *name, const char *text, const char *why)
{
    if (!plan_flag(plan, name))
        impose(plan, name, text, why);
}

static void inherit(struct plan *plan, const char *name, const char *server_name)
{
    const struct flag *flag = plan_flag(plan->server, server_name);
    if (flag && capabilities_flag_type(plan->binary, name))
        plan_set(plan, name, LEVEL_PINNED, flag->origin, flag->values);
}

/* The programs of a control plane should agree on the gates that they share. */
static void inherit_gates(struct plan *plan)
{
    struct values gates = plan_items(plan->arena, plan->server, "feature-gates");
    struct values shared = {0};
    FOR_EACH(gate, &gates)
        if (capabilities_gate_stage(plan->binary,
                                    arena_slice(plan->arena, gate->text, strcspn(gate->text, "="))))
            LIST_APPEND(plan->arena, &shared, *gate);
    if (shared.count > 0)
        plan_set(plan, "feature-gates", LEVEL_PINNED, shared.items->origin, shared);
}

static void set_field(struct plan *plan, const char *flag, struct setting setting)
{
    plan_set(plan, flag, LEVEL_FIELD, setting.origin, setting.values);
}

static void translate_volumes(struct plan *plan)
{
    struct setting volumes = read_field(plan, "volumeConfig", TYPE_MAPPING);
    static const struct record_field layout[] = {{"dynamicProvisioningEnabled", TYPE_ANY}};
    struct setting choice = {0};
    if (volumes.node && setting_read_record(&plan->findings, &volumes, layout, 1, &choice))
        plan_set_text(plan, "enable-dynamic-provisioning", LEVEL_FIELD, volumes.origin,
                      node_text(choice.node));
}

static void translate_lease(struct plan *plan)
{
    const int64_t shortest_s = 6; /* it must outlast a few renewals, which are 2 s apart */
    struct setting lease = read_field(plan, "controllerLeaseTTL", TYPE_NUMBER);
    int64_t seconds = 0;
    if (!text_parse_integer(setting_text(&lease), &seconds) || seconds < 0)
        return;
    if (seconds < shortest_s || seconds > INT32_MAX) {
        findings_add(&plan->findings, FATE_DROPPED, lease.origin,
                     "is out of range, so the default applies; use 6 or more");
        return;
    }
    if (plan_set_text(plan, "leader-elect-lease-duration", LEVEL_FIELD, lease.origin,
                      arena_format(plan->arena, "%" PRId64 "s", seconds)))
        plan_set_text(plan, "leader-elect-renew-deadline", LEVEL_FIELD, lease.origin,
                      arena_format(plan->arena, "%" PRId64 "s", seconds * 2 / 3));
}

static void translate_controller_fields(struct plan *plan)
{
    struct setting paused = read_field(plan, "pauseControllers", TYPE_BOOL);
    if (paused.node)
        findings_add(&plan->findings, FATE_DROPPED, paused.origin,
                     "controllers cannot be paused; leave out --controllers instead");
    set_field(plan, "root-ca-file", read_field(plan, "serviceAccountConfig.masterCA", TYPE_PATH));
    set_field(plan, "pod-eviction-timeout", read_field(plan, K "podEvictionTimeout", TYPE_TEXT));
    translate_volumes(plan);
    translate_lease(plan);
    inherit(plan, "root-ca-file", "client-ca-file");
    inherit(plan, "root-ca-file", "tls-cert-file");
    inherit(plan, "service-account-private-key-file", "service-account-signing-key-file");
    inherit(plan, "service-cluster-ip-range", "service-cluster-ip-range");
}

/* With a config file the scheduler ignores --kubeconfig, so it gets a copy that names one. */
static void translate_scheduler_config(struct plan *plan)
{
    set_field(plan, "config", read_field(plan, K "schedulerConfigFile", TYPE_PATH));
    const struct value *path = plan_value(plan, "config");
    const struct inlined_file *file = path ? config_inlined(plan->config, path->text) : NULL;
    if (!path)
        return;
    struct origin origin = path->origin;
    plan_flag(plan, "config")->values = (struct values){0};
    if (!file || file->failure) {
        findings_add(&plan->findings, FATE_INVALID, origin, "%s",
                     file ? file->failure : "the file cannot be read");
    } else if (!text_equal(node_text(node_get(file->root, "kind")), "KubeSchedulerConfiguration")) {
        findings_add(&plan->findings, FATE_DROPPED, origin,
                     "the scheduler has no Policy any more, so its defaults apply; write a "
                     "KubeSchedulerConfiguration");
    } else {
        json_auto_t *config = node_to_json(file->root);
        const char *own = json_text_at(config, "clientConnection.kubeconfig");
        plan_set_text(plan, "kubeconfig", LEVEL_FIELD, origin,
                      *own ? arena_copy(plan->arena, own) : NULL);
        plan_generate_file(
            plan, "config", origin,
            (struct plan_file){COMPANION_SCHEDULER_CONFIG, json_to_pretty(plan->arena, config)});
    }
}

/* Upstream's bootstrap roles are what gives davit's token for it any right. */
static bool has_bootstrap_roles(const struct plan *server)
{
    struct values modes = server->authorization_modes.count > 0
                              ? server->authorization_modes
                              : plan_items(server->arena, server, "authorization-mode");
    return modes.count == 0 || values_find(&modes, "RBAC") || values_find(&modes, "AlwaysAllow");
}

static void add_identity(struct plan *plan, enum companion_kind kind)
{
    if (!plan_flag(plan, "kubeconfig") && !has_bootstrap_roles(plan->server))
        findings_add(&plan->findings, FATE_INVALID,
                     (struct origin){plan->config->name, 0, kinds[kind].arguments},
                     "without RBAC, davit cannot give %s an identity that has its rights; name a "
                     "kubeconfig for it here, under `kubeconfig`",
                     plan->program);
    suggest(plan, "kubeconfig", RUNTIME_PLACEHOLDER "/" COMPANION_KUBECONFIG,
            arena_format(plan->arena, "a token for %s", kinds[kind].user));
    struct flag kubeconfig = *plan_flag(plan, "kubeconfig");
    plan_set(plan, "authentication-kubeconfig", LEVEL_PINNED, kubeconfig.origin, kubeconfig.values);
    plan_set(plan, "authorization-kubeconfig", LEVEL_PINNED, kubeconfig.origin, kubeconfig.values);
    suggest(plan, "authentication-skip-lookup", "true",
            "it must start with no request-header authority");
    if (kind == COMPANION_CONTROLLERS)
        impose(plan, "use-service-account-credentials", "true",
               "each controller has only its own rights");
}

static void add_listener(struct plan *plan)
{
    static const char own[] = RUNTIME_PLACEHOLDER "/" COMPANION_CERTIFICATE;
    static const char why[] = "how it asks for its health";
    struct origin origin = {.path = "davit: how it asks for its health"};
    impose(plan, "bind-address", "127.0.0.1", "it listens on loopback only");
    if (!plan_flag(plan, "tls-cert-file")) {
        impose(plan, "tls-cert-file", own, why);
        impose(plan, "tls-private-key-file", own, why);
    }
    LIST_APPEND(
        plan->arena, &plan_open_flag(plan, "tls-sni-cert-key", origin)->values,
        {arena_format(plan->arena, "%s,%s:" COMPANION_SERVER_NAME, own, own), origin, true});
}

static void check_skew(struct plan *plan)
{
    int own = capabilities_minor_version(plan->binary);
    int server = capabilities_minor_version(plan->server->binary);
    if (own > 0 && server > 0 && (own > server || own < server - 1))
        findings_add(&plan->findings, FATE_DROPPED, (struct origin){0},
                     "%s is not supported with %s; use one of the same minor version, with --%s",
                     plan_binary_name(plan), plan_binary_name(plan->server), plan->program)
            ->is_version_skew = true;
}

struct plan *companion_plan(const struct plan *server, enum companion_kind kind,
                            const struct capabilities *binary)
{
    static const char *const shared[] = {"emulated-version", "profiling", "tls-cipher-suites",
                                         "tls-min-version"};
    struct plan *plan = plan_new(server->arena, server->config, binary);
    plan->findings.count = 0;
    plan->server = server;
    plan->program = kinds[kind].program;
    struct settings arguments = read_arguments(plan, kind);
    arguments_add(plan, &arguments, LEVEL_ARGUMENT);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        inherit(plan, shared[i], shared[i]);
    items_translate(plan);
    inherit_gates(plan);
    if (kind == COMPANION_CONTROLLERS) {
        translate_controller_fields(plan);
        controllers_translate(plan, server->wanted_controllers);
    } else {
        translate_scheduler_config(plan);
    }
    vet_flags(plan);
    vet_unset_names(plan, &arguments);
    add_identity(plan, kind);
    add_listener(plan);
    check_skew(plan);
    plan_finish(plan);
    return plan;
}

void companion_add(struct plan *server, enum companion_kind kind, struct plan *companion)
{
    server->companions[kind] = companion;
    FOR_EACH(finding, &companion->findings)
        *findings_add(&server->findings, finding->fate, finding->origin, "%s", "") = *finding;
}
