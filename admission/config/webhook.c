#include "admission/config/webhook.h"

#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/base64.h"

#include <string.h>

json_t *webhook_plan_entry(struct plan *plan, const json_t *entry, struct origin origin)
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
        plan->webhook_kubeconfig =
            (struct value){arena_copy(plan->arena, kubeconfig), origin, false};
    return json_pack("{s:s, s:{s:s, s:s, s:s}}", "name", WEBHOOK_PLUGIN, "configuration",
                     "apiVersion", "apiserver.config.k8s.io/v1", "kind",
                     "WebhookAdmissionConfiguration", "kubeConfigFile",
                     RUNTIME_PLACEHOLDER "/" WEBHOOK_KUBECONFIG);
}

const char *webhook_fill_config(struct arena *arena, const char *text, const char *runtime)
{
    json_auto_t *config = json_loads(text, 0, NULL);
    size_t index = 0;
    json_t *plugin = NULL;
    json_array_foreach(json_at(config, "plugins"), index, plugin)
        if (text_equal(json_text_at(plugin, "name"), WEBHOOK_PLUGIN))
            json_object_set_new(json_at(plugin, "configuration"), "kubeConfigFile",
                                json_sprintf("%s/" WEBHOOK_KUBECONFIG, runtime));
    return json_to_pretty(arena, config);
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

bool webhook_make_kubeconfig(const struct plan *plan, int port, const struct identity *client,
                             const char **text, struct error *err)
{
    struct arena *arena = plan->arena;
    const char *path = plan->webhook_kubeconfig.text;
    struct documents documents = {0};
    const struct node *root = NULL;
    if (path && (!document_read(arena, path_absolute(arena, path), &documents, err) ||
                 !document_single(&documents, &root, err)))
        return error_prefix(err, "%s", origin_format(arena, plan->webhook_kubeconfig.origin));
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
