#include "admission/config/authorization.h"

#include "admission/plugins/table.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"

#define GATE "StructuredAuthorizationConfiguration"
#define WEBHOOK_FLAG "authorization-webhook-"
#define KUBECONFIG_FILE "authorizer.kubeconfig"

/* In the file, a time to live of 0 means the default. */
#define NO_CACHE "1ns"

static const char file_flag[] = "authorization-config";
static const char mode_flag[] = "authorization-mode";

static const struct inlined_file *user_file(const struct plan *plan)
{
    return config_inlined(plan->config, plan_text(plan, file_flag));
}

/* Adds each authorizer of this type that the user's file has. */
static void find_in_file(struct plan *plan, const char *type, struct values *found)
{
    const struct inlined_file *file = user_file(plan);
    const struct node *list = file ? node_get(file->root, "authorizers") : NULL;
    for (size_t i = 0; list && list->kind == NODE_LIST && i < list->count; i++)
        if (text_equal(node_text(node_get(list->items[i].value, "type")), type))
            LIST_APPEND(
                plan->arena, found,
                {.text = type, .origin = {list->source->name, list->items[i].line, "authorizers"}});
}

struct values authorization_find_scope(struct plan *plan)
{
    struct values requests = {0};
    if (plan->scope_mode.text)
        LIST_APPEND(plan->arena, &requests, plan->scope_mode);
    find_in_file(plan, "Scope", &requests);
    return requests;
}

bool authorization_is_configurable(struct plan *plan)
{
    return !text_after(capabilities_gate_stage(plan->binary, GATE), "ALPHA") &&
           plan_gate_is_on(plan, GATE) && capabilities_flag_type(plan->binary, file_flag);
}

static json_t *make_webhook(const char *name, const char *kubeconfig, const char *version,
                            json_t *more)
{
    json_object_update_new(more, json_pack("{s:s, s:{s:s, s:o}}", "subjectAccessReviewVersion",
                                           version, "connectionInfo", "type", "KubeConfigFile",
                                           "kubeConfigFile", json_printable(kubeconfig)));
    return json_pack("{s:s, s:s, s:o}", "type", "Webhook", "name", name, "webhook", more);
}

/* ProjectAccess shares the webhook. */
static json_t *make_scope(const struct plan *plan)
{
    static const char is_scoped[] = "has(request.extra) && '" SCOPES_KEY "' in request.extra && "
                                    "size(request.extra['" SCOPES_KEY "']) > 0";
    static const char or_for_project[] =
        " || has(request.resourceAttributes) && [request.resourceAttributes].exists(a, "
        "has(a.group) && a.group == '" PROJECT_GROUP "' && has(a.resource) && "
        "a.resource == 'projects' && has(a.name) && a.name != '')";
    return make_webhook(
        "scope.davit.invalid", RUNTIME_PLACEHOLDER "/" KUBECONFIG_FILE, "v1",
        json_pack("{s:s, s:s, s:s, s:s, s:s, s:[{s:s+}]}", "timeout", "10s", "authorizedTTL",
                  NO_CACHE, "unauthorizedTTL", NO_CACHE, "failurePolicy", "Deny",
                  "matchConditionSubjectAccessReviewVersion", "v1", "matchConditions", "expression",
                  is_scoped, plan->guards->is_on[GUARD_PROJECT_ACCESS] ? or_for_project : ""));
}

static void remove_flag(struct plan *plan, const char *name)
{
    struct flag *flag = plan_flag(plan, name);
    if (flag)
        flag->values = (struct values){0};
}

/* Takes one of the webhook's flags out of the plan, and returns its value. */
static const char *take_webhook_flag(struct plan *plan, const char *name, const char *if_unset)
{
    const char *flag = arena_format(plan->arena, WEBHOOK_FLAG "%s", name);
    const char *text = plan_text(plan, flag);
    int64_t duration_ms = 0;
    remove_flag(plan, flag);
    if (!text)
        return if_unset;
    return text_ends(name, "-ttl") && text_parse_duration(text, &duration_ms) && duration_ms <= 0
               ? NO_CACHE
               : text;
}

/* With the values that kube-apiserver itself gives the webhook of its flags. */
static json_t *carry_webhook(struct plan *plan)
{
    const struct value *kubeconfig = plan_value(plan, WEBHOOK_FLAG "config-file");
    if (kubeconfig)
        plan->authorizer_kubeconfig = *kubeconfig;
    const char *path = path_absolute(plan->arena, take_webhook_flag(plan, "config-file", "."));
    return make_webhook("default", path, take_webhook_flag(plan, "version", "v1beta1"),
                        json_pack("{s:s, s:s, s:s, s:s}", "timeout", "30s", "authorizedTTL",
                                  take_webhook_flag(plan, "cache-authorized-ttl", "5m"),
                                  "unauthorizedTTL",
                                  take_webhook_flag(plan, "cache-unauthorized-ttl", "30s"),
                                  "failurePolicy", "NoOpinion"));
}

static json_t *carry_modes(struct plan *plan)
{
    json_t *authorizers = json_array();
    plan->authorization_modes = plan_items(plan->arena, plan, mode_flag);
    FOR_EACH(mode, &plan->authorization_modes) {
        const char *name = text_lower(plan->arena, mode->text);
        json_array_append_new(authorizers,
                              text_equal(mode->text, "Webhook")
                                  ? carry_webhook(plan)
                                  : json_pack("{s:o, s:o}", "type", json_printable(mode->text),
                                              "name", json_printable(name)));
        /* kube-apiserver does this itself only when it is the flag that says so. */
        if (text_equal(mode->text, "AlwaysAllow")) {
            struct origin origin = {.path = "pinned: AlwaysAllow would let anyone in"};
            remove_flag(plan, "anonymous-auth");
            plan_set_text(plan, "anonymous-auth", LEVEL_PINNED, origin, "false");
        }
    }
    bool is_beta = text_after(capabilities_gate_stage(plan->binary, GATE), "BETA");
    return json_pack("{s:s+, s:s, s:o}", "apiVersion", "apiserver.config.k8s.io/",
                     is_beta ? "v1beta1" : "v1", "kind", "AuthorizationConfiguration",
                     "authorizers", authorizers);
}

/* Without the types that only OpenShift has. NULL if the file is no such config. */
static json_t *carry_file(struct plan *plan, const struct value *path)
{
    const struct inlined_file *file = user_file(plan);
    if (!file || file->failure || !node_is(node_get(file->root, "authorizers"), NODE_LIST)) {
        findings_add(&plan->findings, FATE_INVALID, path->origin, "%s",
                     file && file->failure
                         ? file->failure
                         : "must name an AuthorizationConfiguration with a list of authorizers");
        return NULL;
    }
    json_t *config = node_to_json(file->root);
    json_t *authorizers = json_at(config, "authorizers");
    for (size_t i = json_array_size(authorizers); i-- > 0;) {
        const char *type = json_text_at(json_array_get(authorizers, i), "type");
        if (text_equal(type, "Scope") || text_equal(type, "SystemMasters"))
            json_array_remove(authorizers, i);
    }
    struct values modes = plan_items(plan->arena, plan, mode_flag);
    FOR_EACH(mode, &modes)
        findings_add(&plan->findings, FATE_IGNORED, mode->origin,
                     "the authorizers of --%s take its place", file_flag)
            ->subject = mode->text;
    return config;
}

/* kube-apiserver refuses these beside the file, even if no authorizer would have used them. */
static void remove_unused_webhook_flags(struct plan *plan)
{
    FOR_EACH(flag, &plan->flags) {
        if ((*flag)->values.count == 0 || !text_after((*flag)->name, WEBHOOK_FLAG))
            continue;
        findings_add(&plan->findings, FATE_IGNORED, (*flag)->origin, "no Webhook in %s uses it",
                     mode_flag);
        remove_flag(plan, (*flag)->name);
    }
}

/* A test cluster is confined to loopback in any case. */
static void check_always_allow(struct plan *plan)
{
    struct address address = plan_serving_address(plan);
    struct values modes = plan_items(plan->arena, plan, mode_flag);
    find_in_file(plan, "AlwaysAllow", &modes);
    const struct value *mode = values_find(&modes, "AlwaysAllow");
    if (mode && plan->profile == PROFILE_LASTING && !address_is_loopback(address.host))
        findings_add(&plan->findings, FATE_UNENFORCED, mode->origin,
                     "with AlwaysAllow, whoever is let in on %s may do anything; use RBAC, or bind "
                     "the server to loopback",
                     address_format(plan->arena, address))
            ->name = "authorization";
}

void authorization_plan(struct plan *plan)
{
    check_always_allow(plan);
    const struct value *path = plan_value(plan, file_flag);
    bool is_on = plan->guards->is_on[GUARD_SCOPES];
    struct values requests = authorization_find_scope(plan);
    if (!is_on && (!path || requests.count == 0))
        return;
    json_auto_t *config = path ? carry_file(plan, path) : carry_modes(plan);
    if (!config)
        return;
    if (is_on)
        json_array_insert_new(json_at(config, "authorizers"), 0, make_scope(plan));
    remove_flag(plan, mode_flag);
    remove_unused_webhook_flags(plan);
    struct origin origin =
        requests.count > 0 ? requests.items[0].origin : (struct origin){.path = "--openshift"};
    plan_generate_file(plan, file_flag, path ? path->origin : origin,
                       (struct plan_file){AUTHORIZATION_FILE, json_to_pretty(plan->arena, config)});
}

const char *authorization_fill_config(const struct plan *plan, const char *text,
                                      const char *runtime)
{
    json_auto_t *config = json_loads(text, 0, NULL);
    const json_t *first = json_array_get(json_at(config, "authorizers"), 0);
    if (plan->guards->is_on[GUARD_SCOPES])
        json_object_set_new(json_at(first, "webhook.connectionInfo"), "kubeConfigFile",
                            json_sprintf("%s/" KUBECONFIG_FILE, runtime));
    return json_to_pretty(plan->arena, config);
}

void authorization_add_kubeconfig(const struct plan *plan, int port, const char *server_certificate,
                                  const struct identity *client, struct plan_files *files)
{
    struct arena *arena = plan->arena;
    if (!plan->guards->is_on[GUARD_SCOPES])
        return;
    struct http_peer davit = {
        .url = arena_format(arena, "https://127.0.0.1:%d/" AUTHORIZER_ROUTE, port),
        .host = AUTHORIZER_NAME,
        .authority = server_certificate,
        .certificate = client->certificate,
        .key = client->key,
    };
    LIST_APPEND(arena, files, {KUBECONFIG_FILE, kubeconfig_format(arena, "davit", &davit)});
}
