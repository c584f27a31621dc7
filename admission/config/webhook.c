#include "admission/config/webhook.h"

#include "lib/base/base64.h"
#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <string.h>

static const struct {
    const char *name;
    const char *kubeconfig;
} plugins[WEBHOOK_KINDS] = {
    [WEBHOOK_VALIDATING] = {"ValidatingAdmissionWebhook", "webhook.kubeconfig"},
    [WEBHOOK_MUTATING] = {"MutatingAdmissionWebhook", "mutating-webhook.kubeconfig"},
};

const char *webhook_plugin_name(enum webhook_kind kind)
{
    return plugins[kind].name;
}

json_t *webhook_plan_entry(struct plan *plan, enum webhook_kind kind, const json_t *entry,
                           struct origin origin)
{
    json_auto_t *configuration = json_incref(json_at(entry, "configuration"));
    const char *path = json_text_at(entry, "path");
    const struct inlined_file *file = config_inlined(plan->config, path);
    if (!json_is_object(configuration) && file) {
        json_decref(configuration);
        configuration = node_to_json(file->root);
        if (file->failure)
            findings_add(&plan->findings, FATE_INVALID, origin, "%s", file->failure);
    }
    const char *kubeconfig = json_text_at(configuration, "kubeConfigFile");
    if (*kubeconfig)
        plan->webhooks[kind].kubeconfig =
            (struct value){arena_copy(plan->arena, kubeconfig), origin, false};
    json_t *kept = json_pack("{s:s, s:s, s:s+}", "apiVersion", "apiserver.config.k8s.io/v1", "kind",
                             "WebhookAdmissionConfiguration", "kubeConfigFile",
                             RUNTIME_PLACEHOLDER "/", plugins[kind].kubeconfig);
    json_object_update_missing(kept, configuration);
    return json_pack("{s:s, s:o}", "name", plugins[kind].name, "configuration", kept);
}

const char *webhook_fill_config(const struct plan *plan, const char *text, const char *runtime)
{
    json_auto_t *config = json_loads(text, 0, NULL);
    size_t index = 0;
    json_t *plugin = NULL;
    json_array_foreach(json_at(config, "plugins"), index, plugin)
        for (enum webhook_kind kind = 0; kind < WEBHOOK_KINDS; kind++)
            if (plan->webhooks[kind].may_call_davit &&
                text_equal(json_text_at(plugin, "name"), plugins[kind].name))
                json_object_set_new(json_at(plugin, "configuration"), "kubeConfigFile",
                                    json_sprintf("%s/%s", runtime, plugins[kind].kubeconfig));
    return json_to_pretty(plan->arena, config);
}

/* The copy is in another folder. A command with no slash is looked for on PATH, and stays. */
static void anchor_paths(struct arena *arena, json_t *user, const char *folder)
{
    static const char *const keys[] = {"client-certificate", "client-key", "tokenFile", "command"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        bool is_command = text_equal(keys[i], "command");
        json_t *owner = is_command ? json_at(user, "exec") : user;
        const char *path = json_text_at(owner, keys[i]);
        if (*path && (!is_command || strchr(path, '/')))
            json_object_set_new(owner, keys[i], json_printable(path_resolve(arena, folder, path)));
    }
}

static bool make_kubeconfig(struct arena *arena, const struct value *theirs, int port,
                            const struct identity *client, const char **text, struct error *err)
{
    const char *path = theirs->text;
    struct documents documents = {0};
    const struct node *root = NULL;
    if (path && (!document_read(arena, path_absolute(arena, path), &documents, err) ||
                 !document_single(&documents, &root, err)))
        return error_prefix(err, "%s", origin_format(arena, theirs->origin));
    if (root && root->kind != NODE_MAPPING)
        return error_set(err, "%s holds %s, not a kubeconfig", path, node_describe(root));

    json_auto_t *config =
        root ? node_to_json(root) : json_pack("{s:s, s:s}", "apiVersion", "v1", "kind", "Config");
    const char *name = arena_format(arena, "127.0.0.1:%d", port);
    json_t *users = json_array();
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(json_at(config, "users"), index, entry) {
        anchor_paths(arena, json_at(entry, "user"), root ? root->source->folder : "/");
        if (!text_equal(json_text_at(entry, "name"), name))
            json_array_append(users, entry);
    }
    json_array_append_new(
        users, json_pack("{s:s, s:{s:s, s:s}}", "name", name, "user", "client-certificate-data",
                         base64_encode_text(arena, client->certificate), "client-key-data",
                         base64_encode_text(arena, client->key)));
    json_object_set_new(config, "users", users);
    *text = json_to_pretty(arena, config);
    return true;
}

bool webhook_make_kubeconfigs(const struct plan *plan, int port, const struct identity *client,
                              struct plan_files *files, struct error *err)
{
    for (enum webhook_kind kind = 0; kind < WEBHOOK_KINDS; kind++) {
        const char *text = NULL;
        if (!plan->webhooks[kind].may_call_davit)
            continue;
        if (!make_kubeconfig(plan->arena, &plan->webhooks[kind].kubeconfig, port, client, &text,
                             err))
            return false;
        LIST_APPEND(plan->arena, files, {plugins[kind].kubeconfig, text});
    }
    return true;
}
