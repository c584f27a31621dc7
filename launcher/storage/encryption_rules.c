#include "launcher/storage/encryption_rules.h"

#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* An earlier server has no wildcards, and may leave custom resources plain. */
    COMPLETE_SINCE_MINOR = 27
};

/* Built-in resources whose folder in etcd is just their name. Events are left out, as two groups
 * share them. */
static const struct {
    const char *group;
    const char *resources;
} usual[] = {
    {"", "configmaps limitranges namespaces persistentvolumeclaims persistentvolumes pods "
         "podtemplates resourcequotas secrets serviceaccounts"},
    {"admissionregistration.k8s.io",
     "mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings "
     "validatingwebhookconfigurations"},
    {"apps", "controllerrevisions daemonsets deployments replicasets statefulsets"},
    {"autoscaling", "horizontalpodautoscalers"},
    {"batch", "cronjobs jobs"},
    {"certificates.k8s.io", "certificatesigningrequests"},
    {"coordination.k8s.io", "leases"},
    {"discovery.k8s.io", "endpointslices"},
    {"flowcontrol.apiserver.k8s.io", "flowschemas prioritylevelconfigurations"},
    {"networking.k8s.io", "ingressclasses networkpolicies"},
    {"node.k8s.io", "runtimeclasses"},
    {"policy", "poddisruptionbudgets"},
    {"rbac.authorization.k8s.io", "clusterrolebindings clusterroles rolebindings roles"},
    {"scheduling.k8s.io", "priorityclasses"},
    {"storage.k8s.io", "csidrivers csinodes csistoragecapacities storageclasses volumeattachments"},
};

static const char *const unusual[][2] = {
    {"controllers/", "replicationcontrollers."},
    {"ingress/", "ingresses.networking.k8s.io"},
    {"minions/", "nodes."},
    {"services/endpoints/", "endpoints."},
    {"services/specs/", "services."},
    {ENCRYPTION_CRD_FOLDER, "customresourcedefinitions.apiextensions.k8s.io"},
    {"apiregistration.k8s.io/apiservices/", "apiservices.apiregistration.k8s.io"},
};

const char *encryption_rules_find_resource(struct arena *arena, const char *path, bool *is_custom)
{
    struct texts parts = texts_split(arena, path, "/");
    *is_custom = false;
    for (size_t i = 0; i < COUNT_OF(unusual); i++)
        if (text_after(path, unusual[i][0]))
            return unusual[i][1];
    *is_custom = parts.count > 2 && strchr(parts.items[0], '.');
    if (*is_custom)
        return arena_format(arena, "%s.%s", parts.items[1], parts.items[0]);
    for (size_t i = 0; i < COUNT_OF(usual) && parts.count > 1; i++) {
        struct texts resources = texts_split(arena, usual[i].resources, " ");
        if (texts_has(&resources, parts.items[0]))
            return arena_format(arena, "%s.%s", parts.items[0], usual[i].group);
    }
    return NULL;
}

static void add_key(json_t *keys, const char *name, const char *secret)
{
    if (!json_object_get(keys, name))
        json_object_set_new(keys, name, json_array());
    json_array_append_new(json_object_get(keys, name), json_string(secret));
}

static void add_provider(const char *type, const json_t *provider, json_t *keys)
{
    AUTO_ARENA struct arena arena = {0};
    const char *version = json_text_at(provider, "apiVersion");
    size_t index = 0;
    const json_t *key = NULL;
    if (text_equal(type, ENCRYPTION_IDENTITY))
        add_key(keys, type, "");
    if (text_equal(type, "kms"))
        add_key(keys,
                arena_format(&arena, "kms:%s:%s", *version ? version : "v1",
                             json_text_at(provider, "name")),
                "");
    json_array_foreach(json_at(provider, "keys"), index, key) {
        /* YAML takes a name such as 1 for a number. */
        AUTO_FREE char *number = json_dumps(json_at(key, "name"), JSON_ENCODE_ANY);
        const char *name =
            json_is_number(json_at(key, "name")) ? number : json_text_at(key, "name");
        add_key(keys, arena_format(&arena, "%s:v1:%s", type, name), json_text_at(key, "secret"));
    }
}

static void add_providers(const json_t *entry, json_t *keys)
{
    const json_t *providers = json_at(entry, "providers");
    for (size_t i = 0; i < json_array_size(providers); i++) {
        const char *type = NULL;
        json_t *provider = NULL;
        json_object_foreach(json_array_get(providers, i), type, provider)
            add_provider(type, provider, keys);
    }
}

/* Entries that name the same resource add up. */
json_t *encryption_rules_read(const char *text, int minor)
{
    AUTO_ARENA struct arena arena = {0};
    struct document_text given = {&(struct source){"", ""}, text,
                                  .length = text ? strlen(text) : 0};
    struct documents documents = {0};
    struct error err;
    json_t *rules =
        json_pack("{s:b, s:{}, s:{s:[s]}, s:{s:[s]}}", "isComplete", minor >= COMPLETE_SINCE_MINOR,
                  "named", "unnamed", ENCRYPTION_IDENTITY, "", "all", ENCRYPTION_IDENTITY, "");
    if (!text || !document_parse(&arena, &given, &documents, &err) || documents.roots.count == 0)
        return rules;
    json_auto_t *config = node_to_json(documents.roots.items[0]);
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_at(config, "resources"), index, entry) {
        struct texts names = json_to_texts(&arena, json_at(entry, "resources"));
        add_providers(entry, json_at(rules, "all"));
        FOR_EACH(name, &names) {
            const char *whole = strchr(*name, '.') ? *name : arena_format(&arena, "%s.", *name);
            add_providers(entry, json_open_object(json_at(rules, "named"), whole));
        }
    }
    return rules;
}

/* The closest name decides alone, wherever it stands. */
json_t *encryption_rules_find_keys(const json_t *rules, const char *resource, bool is_custom)
{
    if (!resource)
        return json_at(rules, "all");
    const char *group = strchr(resource, '.');
    AUTO_FREE char *wildcard = memory_format("*%s", group);
    const char *const names[] = {resource, wildcard, "*.*"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *keys = json_object_get(json_at(rules, "named"), names[i]);
        bool is_of_extension = is_custom || text_equal(group, ".apiextensions.k8s.io") ||
                               text_equal(group, ".apiregistration.k8s.io");
        bool is_certain =
            json_is_true(json_at(rules, "isComplete")) || (i == 0 && !is_of_extension);
        if (keys)
            return is_certain ? keys : json_at(rules, "all");
    }
    return json_at(rules, "unnamed");
}

static bool loses_key(const json_t *before, const json_t *after, const char *resource)
{
    const json_t *kept = encryption_rules_find_keys(after, resource, false);
    const char *name = NULL;
    json_t *secrets = NULL;
    json_object_foreach(encryption_rules_find_keys(before, resource, false), name, secrets)
        for (size_t i = 0; i < json_array_size(secrets); i++)
            if (!json_array_has(json_object_get(kept, name), json_array_get(secrets, i)))
                return true;
    return false;
}

/* A wildcard stands for the resources that nothing closer names. */
bool encryption_rules_may_lose(const json_t *before, const json_t *after)
{
    json_auto_t *names = json_copy(json_at(before, "named"));
    json_object_update(names, json_at(after, "named"));
    const char *resource = NULL;
    json_t *keys = NULL;
    json_object_foreach(names, resource, keys)
        if (loses_key(before, after, resource))
            return true;
    return loses_key(before, after, NULL);
}
