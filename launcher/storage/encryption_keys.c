#include "launcher/storage/encryption_keys.h"

#include "launcher/storage/decryption.h"
#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/etcd_database.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ENCRYPTED "k8s:enc:"

enum {
    MAX_PREFIX_BYTES = 400,
    MAX_RESIDENT_BYTES = 1 << 20,
};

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

json_t *encryption_keys_read(const char *text)
{
    AUTO_ARENA struct arena arena = {0};
    struct document_text given = {&(struct source){"", ""}, text,
                                  .length = text ? strlen(text) : 0};
    struct documents documents = {0};
    struct error err;
    json_t *keys = json_object();
    if (!text || !document_parse(&arena, &given, &documents, &err) || documents.roots.count == 0)
        return keys;
    json_auto_t *config = node_to_json(documents.roots.items[0]);
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_at(config, "resources"), index, entry) {
        const json_t *providers = json_at(entry, "providers");
        for (size_t i = 0; i < json_array_size(providers); i++) {
            const char *type = NULL;
            json_t *provider = NULL;
            json_object_foreach(json_array_get(providers, i), type, provider)
                add_provider(type, provider, keys);
        }
    }
    return keys;
}

struct surveyor {
    struct file_mapping database;
    const char *root;
    const json_t *keys;
    size_t resident_bytes;
    bool has_cluster;
    json_t *unreadable; /* each such place's key, as it is now */
};

static bool can_open(const struct surveyor *surveyor, const char *key, const char *bytes,
                     size_t length)
{
    size_t index = 0;
    const json_t *secret = NULL;
    json_array_foreach(json_object_get(surveyor->keys, key), index, secret)
        if (decryption_works(key, json_string_value(secret), bytes, length))
            return true;
    return false;
}

static void on_change(const struct etcd_entry *entry, void *context)
{
    struct surveyor *surveyor = context;
    AUTO_FREE char *place = memory_check(strndup(entry->key, entry->key_length));
    const char *rest = text_after(text_after(place, surveyor->root), "/");
    AUTO_FREE char *start = memory_check(
        strndup(entry->value ? entry->value : "", MIN(entry->length, MAX_PREFIX_BYTES)));
    if (text_equal(rest, "namespaces/kube-system"))
        surveyor->has_cluster = entry->value != NULL;
    const char *key = text_after(start, ENCRYPTED);
    char *end = start;
    for (int colons = 0; key && end && colons < 5; colons++)
        end = strchr(end + 1, ':');
    json_object_del(surveyor->unreadable, place);
    if (rest && key && end) {
        size_t prefix = (size_t)(end + 1 - start);
        *end = '\0';
        if (!can_open(surveyor, key, entry->value + prefix, entry->length - prefix))
            json_object_set_new_nocheck(surveyor->unreadable, place, json_printable(key));
    }
    surveyor->resident_bytes += entry->length;
    if (surveyor->resident_bytes > MAX_RESIDENT_BYTES) {
        file_mapping_evict(surveyor->database);
        surveyor->resident_bytes = 0;
    }
}

static const char *describe(struct arena *arena, json_t *unreadable, const json_t *keys)
{
    json_auto_t *seen = json_object();
    struct texts missing = {0};
    const char *place = NULL;
    json_t *value = NULL;
    json_object_foreach(unreadable, place, value) {
        const char *key = json_string_value(value);
        if (json_object_get(seen, key))
            continue;
        json_object_set(seen, key, json_true());
        texts_add(arena, &missing,
                  arena_format(arena, "the %.*s key \"%s\"%s, as for %s", (int)strcspn(key, ":"),
                               key, strrchr(key, ':') + 1,
                               json_object_get(keys, key) ? " with another secret" : "",
                               arena_take(arena, text_printable(place))));
    }
    return missing.count > 0 ? texts_join(arena, &missing, ", and ") : NULL;
}

bool encryption_keys_survey(struct arena *arena, struct file_mapping database, const char *root,
                            const json_t *keys, struct database_survey *survey, struct error *err)
{
    json_auto_t *unreadable = json_object();
    struct surveyor surveyor = {database, root, keys, .unreadable = unreadable};
    int64_t revision = 0;
    if (!etcd_database_read(database.bytes, database.length, on_change, &surveyor, &revision, err))
        return false;
    *survey = (struct database_survey){surveyor.has_cluster, describe(arena, unreadable, keys)};
    return true;
}
