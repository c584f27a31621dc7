#include "launcher/storage/encryption_keys.h"

#include "launcher/storage/decryption.h"
#include "launcher/storage/encryption_rules.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/etcd_database.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ENCRYPTED "k8s:enc:"

enum {
    MAX_NAMED = 5, /* so that a message has room for its advice */
    MAX_PREFIX_BYTES = 400,
    MAX_RESIDENT_BYTES = 1 << 20,
};

struct surveyor {
    struct file_mapping database;
    const char *root;
    const json_t *rules;
    size_t resident_bytes;
    bool has_cluster;
    json_t *crds;       /* a set of their names */
    json_t *unreadable; /* for each such place as it is now: what it `needs`, and for which `crd` */
};

struct sealed_value {
    const char *key;
    const char *bytes; /* after the prefix */
    size_t length;
};

/* Its key is NULL for a deletion, and if the prefix is cut off. */
static struct sealed_value read_value(struct arena *arena, const struct etcd_entry *entry)
{
    if (!entry->value)
        return (struct sealed_value){0};
    char *start = arena_take(
        arena, memory_check(strndup(entry->value, MIN(entry->length, MAX_PREFIX_BYTES))));
    const char *key = text_after(start, ENCRYPTED);
    if (!key)
        return (struct sealed_value){ENCRYPTION_IDENTITY, entry->value, entry->length};
    char *end = start;
    for (int colons = 0; end && colons < 5; colons++)
        end = strchr(end + 1, ':');
    if (!end)
        return (struct sealed_value){0};
    size_t prefix = (size_t)(end + 1 - start);
    *end = '\0';
    return (struct sealed_value){key, entry->value + prefix, entry->length - prefix};
}

static bool can_open(const json_t *keys, struct sealed_value value)
{
    size_t index = 0;
    const json_t *secret = NULL;
    json_array_foreach(json_object_get(keys, value.key), index, secret)
        if (decryption_works(value.key, json_string_value(secret), value.bytes, value.length))
            return true;
    return false;
}

/* With a resource, the key is missing only there. */
static const char *name_key(struct arena *arena, const json_t *keys, const char *key,
                            const char *resource)
{
    const char *scope =
        resource ? arena_format(arena, " in the entry for %.*s",
                                (int)strlen(resource) - text_ends(resource, "."), resource)
                 : "";
    if (text_equal(key, ENCRYPTION_IDENTITY))
        return arena_format(arena, "the provider identity%s", scope);
    return arena_format(arena, "the %.*s key \"%s\"%s%s", (int)strcspn(key, ":"), key,
                        strrchr(key, ':') + 1,
                        json_object_get(keys, key) ? " with another secret" : "", scope);
}

/* A new object as in `unreadable`, or NULL if the value opens. */
static json_t *judge(const json_t *rules, const char *path, const struct etcd_entry *entry)
{
    AUTO_ARENA struct arena arena = {0};
    struct sealed_value value = read_value(&arena, entry);
    if (!value.key)
        return NULL;
    bool is_custom = false;
    const char *resource = encryption_rules_find_resource(&arena, path, &is_custom);
    const json_t *own = encryption_rules_find_keys(rules, resource, is_custom);
    const json_t *all = encryption_rules_find_keys(rules, NULL, false);
    if (can_open(own, value))
        return NULL;
    if (!can_open(all, value))
        return json_pack("{s:o}", "needs", json_printable(name_key(&arena, all, value.key, NULL)));
    return json_pack("{s:o, s:o*}", "needs",
                     json_printable(name_key(&arena, own, value.key, resource)), "crd",
                     is_custom ? json_printable(resource) : NULL);
}

static void on_change(const struct etcd_entry *entry, void *context)
{
    struct surveyor *surveyor = context;
    AUTO_FREE char *place = memory_check(strndup(entry->key, entry->key_length));
    const char *path = text_after(text_after(place, surveyor->root), "/");
    const char *crd = text_after(path, ENCRYPTION_CRD_FOLDER);
    if (text_equal(path, "namespaces/kube-system"))
        surveyor->has_cluster = entry->value != NULL;
    if (crd)
        json_object_set_new(surveyor->crds, crd, json_boolean(entry->value));
    json_t *problem = path ? judge(surveyor->rules, path, entry) : NULL;
    json_object_del(surveyor->unreadable, place);
    if (problem)
        json_object_set_new_nocheck(surveyor->unreadable, place, problem);
    surveyor->resident_bytes += entry->length;
    if (surveyor->resident_bytes > MAX_RESIDENT_BYTES) {
        file_mapping_evict(surveyor->database);
        surveyor->resident_bytes = 0;
    }
}

/* What looks custom but has no CRD may be another server's, which has a config of its own. */
static const char *describe(struct arena *arena, const struct surveyor *surveyor)
{
    struct texts seen = {0};
    struct texts missing = {0};
    const char *place = NULL;
    json_t *problem = NULL;
    json_object_foreach(surveyor->unreadable, place, problem) {
        const char *needs = json_text_at(problem, "needs");
        const char *crd = json_text_at(problem, "crd");
        if (texts_has(&seen, needs) || missing.count == MAX_NAMED ||
            (*crd && !json_is_true(json_object_get(surveyor->crds, crd))))
            continue;
        texts_add(arena, &seen, needs);
        texts_add(
            arena, &missing,
            arena_format(arena, "%s, as for %s", needs, arena_take(arena, text_printable(place))));
    }
    return missing.count > 0 ? texts_join(arena, &missing, ", and ") : NULL;
}

bool encryption_keys_survey(struct arena *arena, struct file_mapping database, const char *root,
                            const json_t *rules, struct database_survey *survey, struct error *err)
{
    json_auto_t *crds = json_object();
    json_auto_t *unreadable = json_object();
    struct surveyor surveyor = {database, root, rules, .crds = crds, .unreadable = unreadable};
    int64_t revision = 0;
    if (!etcd_database_read(database.bytes, database.length, on_change, &surveyor, &revision, err))
        return false;
    *survey = (struct database_survey){surveyor.has_cluster, describe(arena, &surveyor)};
    return true;
}
