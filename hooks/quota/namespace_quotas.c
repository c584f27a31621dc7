#include "hooks/quota/namespace_quotas.h"

#include "lib/base/json.h"
#include "lib/base/map.h"

#include <stdlib.h>
#include <string.h>

struct namespace_quotas {
    struct hook *hook;
    struct watch *watch;
    bool is_current;
    struct map namespaces; /* each a map of entries, by name */
};

struct entry {
    char *name;
    struct quota_spec spec;
    json_t *ledger; /* its status, in that form */
};

static void free_entry(void *value)
{
    struct entry *entry = value;
    if (!entry)
        return;
    quota_spec_clear(&entry->spec);
    json_decref(entry->ledger);
    free(entry->name);
    free(entry);
}

static void free_namespace(void *entries)
{
    map_clear(entries, free_entry);
    free(entries);
}

/* kube-apiserver goes by the limits in the status, which only a controller manager writes. */
static struct entry *read_entry(const json_t *object)
{
    json_t *hard = json_at(object, "status.hard");
    struct quota_spec spec;
    struct error err;
    if (json_object_size(hard) == 0 ||
        !quota_spec_read_limits(json_at(object, "spec"), hard, &spec, &err))
        return NULL;
    struct entry *entry = memory_alloc(sizeof *entry);
    *entry = (struct entry){memory_copy_text(json_text_at(object, "metadata.name")), spec,
                            ledger_new(0)};
    json_object_update(json_at(entry->ledger, "settled"), json_at(object, "status.used"));
    return entry;
}

static void on_change(const char *key, json_t *object, void *context)
{
    struct namespace_quotas *quotas = context;
    AUTO_FREE char *namespace = memory_check(strndup(key, strcspn(key, "/")));
    struct map *entries = map_remove(&quotas->namespaces, namespace);
    struct entry *entry = read_entry(object);
    entries = entries ? entries : memory_alloc(sizeof *entries);
    free_entry(map_remove(entries, key));
    if (entry)
        map_add(entries, key, entry);
    if (map_count(entries) > 0)
        map_add(&quotas->namespaces, namespace, entries);
    else
        free(entries);
}

static void on_health(const char *failure, void *context)
{
    ((struct namespace_quotas *)context)->is_current = !failure;
}

static bool is_plugin_off(const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    struct values disabled = plan_items(&arena, plan, "disable-admission-plugins");
    return values_find(&disabled, "ResourceQuota");
}

void namespace_quotas_watch(struct namespace_quotas *quotas)
{
    const struct hook_context *context = quotas->hook->context;
    struct watch_spec spec = {.path = "/api/v1/resourcequotas",
                              .must_exist = true,
                              .on_change = on_change,
                              .on_health = on_health,
                              .context = quotas};
    if (!quotas->watch)
        quotas->watch = watch_start(context->loop, context->api, &spec);
}

bool namespace_quotas_refuse(const struct namespace_quotas *quotas,
                             const struct quota_request *request, struct buffer *message)
{
    const struct plan *plan = quotas->hook->context->inputs.plan;
    const struct map *entries = map_get(&quotas->namespaces, request->target.namespace);
    const struct entry *entry = NULL;
    /* The plugin's own config can only add refusals. */
    if (!entries || !quotas->is_current || is_plugin_off(plan))
        return false;
    MAP_EACH(entry, entries) {
        AUTO_USAGE struct usage charge = {0};
        if (quota_decide(entry->name, &entry->spec, entry->ledger, request, &charge, message) !=
            QUOTA_ALLOWS)
            return true;
    }
    return false;
}

struct namespace_quotas *namespace_quotas_new(struct hook *hook)
{
    struct namespace_quotas *quotas = memory_alloc(sizeof *quotas);
    quotas->hook = hook;
    return quotas;
}

void namespace_quotas_free(struct namespace_quotas *quotas)
{
    watch_stop(quotas->watch);
    map_clear(&quotas->namespaces, free_namespace);
    free(quotas);
}
