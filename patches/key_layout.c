#include "patches/key_layout.h"

#include "lib/base/json.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "patches/stored_value.h"

#include <string.h>

/* A record says whether the two places held the same value when it was written. Any record at all,
 * of whatever version, keeps the old key from being copied again. */
static const char record_of_copy[] = "{\"version\":1,\"copied\":true}";
static const char record_of_rival[] = "{\"version\":1,\"copied\":false}";

const char *key_layout_root(struct arena *arena, const char *etcd_prefix)
{
    /* As Go's path.Join("/", prefix) cleans it. */
    struct texts parts = texts_split(arena, etcd_prefix ? etcd_prefix : DEFAULT_ETCD_PREFIX, "/");
    size_t kept = 0;
    FOR_EACH(part, &parts) {
        if (text_equal(*part, ".."))
            kept -= kept > 0;
        else if (!text_equal(*part, "."))
            parts.items[kept++] = *part;
    }
    parts.count = kept;
    return arena_format(arena, "%s%s", kept ? "/" : "", texts_join(arena, &parts, "/"));
}

struct key_layout key_layout_make(struct arena *arena, const char *etcd_prefix)
{
    const char *root = key_layout_root(arena, etcd_prefix);
    return (struct key_layout){{
        [PLACE_OLD] = arena_format(arena, "%s/apiservices/", root),
        [PLACE_NEW] = arena_format(arena, "%s/apiregistration.k8s.io/apiservices/", root),
        [PLACE_RECORD] = arena_format(arena, "%s/davit/apiservices/", root),
    }};
}

const char *key_layout_key(struct arena *arena, const struct key_layout *layout, enum place place,
                           const char *name)
{
    return arena_format(arena, "%s%s", layout->prefixes[place], name);
}

struct etcd_transaction *key_layout_read_all(const struct key_layout *layout)
{
    struct etcd_transaction *transaction = etcd_transaction_new();
    for (enum place place = 0; place < PLACE_COUNT; place++)
        etcd_add_range(transaction, layout->prefixes[place]);
    return transaction;
}

static bool has(const struct stored_service *service, enum place place)
{
    return service->entries[place].revision != 0;
}

static bool places_agree(const struct stored_service *service)
{
    const struct etcd_entry *old = &service->entries[PLACE_OLD];
    const struct etcd_entry *new = &service->entries[PLACE_NEW];
    return has(service, PLACE_OLD) && has(service, PLACE_NEW) &&
           old->length == new->length &&memcmp(old->value, new->value, old->length) == 0;
}

/* A record is written in the same transaction as the copy, so its revision is the copy's. */
static bool old_changed_since_record(const struct stored_service *service)
{
    return service->entries[PLACE_OLD].revision > service->entries[PLACE_RECORD].revision;
}

static bool record_says_copied(const struct stored_service *service)
{
    const struct etcd_entry *entry = &service->entries[PLACE_RECORD];
    json_auto_t *record =
        has(service, PLACE_RECORD) ? json_loadb(entry->value, entry->length, 0, NULL) : NULL;
    return json_integer_value(json_at(record, "version")) == 1 &&
           json_is_true(json_at(record, "copied"));
}

static struct move copy_if_readable(struct arena *arena, const struct stored_service *service,
                                    enum place from, enum move_kind kind)
{
    const struct etcd_entry *entry = &service->entries[from];
    struct error err;
    if (stored_value_check(service->name, entry->value, entry->length, &err))
        return (struct move){kind, service, NULL};
    return (struct move){MOVE_SKIP, service,
                         arena_format(arena,
                                      "not copied: %s; create this APIService again through "
                                      "the API",
                                      err.text)};
}

static struct move decide_forward(struct arena *arena, const struct stored_service *service,
                                  bool prunes)
{
    bool recorded = has(service, PLACE_RECORD);
    if (recorded && !has(service, PLACE_NEW) && old_changed_since_record(service))
        return (struct move){MOVE_SKIP, service,
                             "not copied: written again after its copy was deleted; if it is "
                             "wanted, create it through the API"};
    if (!has(service, PLACE_OLD) || (recorded && !prunes))
        return (struct move){MOVE_NONE, service, NULL};
    if (!recorded && !has(service, PLACE_NEW))
        return copy_if_readable(arena, service, PLACE_OLD,
                                prunes ? MOVE_COPY_AND_PRUNE : MOVE_COPY);
    if (prunes && (places_agree(service) ||
                   (record_says_copied(service) && !old_changed_since_record(service))))
        return (struct move){MOVE_PRUNE, service, NULL};
    /* Without a record, deleting the new one later would bring the old one back. */
    if (!recorded)
        return (struct move){MOVE_RECORD, service, NULL};
    return (struct move){MOVE_SKIP, service,
                         "not pruned: this value was never copied, or has changed since"};
}

static struct move decide_reverse(struct arena *arena, const struct stored_service *service)
{
    bool recorded = has(service, PLACE_RECORD);
    bool was_deleted = recorded && has(service, PLACE_OLD) && !has(service, PLACE_NEW);
    if (!was_deleted && (!has(service, PLACE_NEW) || places_agree(service)))
        return (struct move){MOVE_NONE, service, NULL};
    if (recorded && old_changed_since_record(service))
        return (struct move){MOVE_SKIP, service,
                             "left as it is: the old key was written after it was copied"};
    if (!was_deleted)
        return copy_if_readable(arena, service, PLACE_NEW, MOVE_COPY_BACK);
    if (!record_says_copied(service))
        return (struct move){MOVE_SKIP, service, "not deleted: this value was never copied"};
    return (struct move){MOVE_DELETE_OLD, service, NULL};
}

struct move key_layout_decide(struct arena *arena, const struct stored_service *service,
                              enum migration_mode mode)
{
    return mode == MIGRATE_REVERSE ? decide_reverse(arena, service)
                                   : decide_forward(arena, service, mode == MIGRATE_PRUNE);
}

struct moves key_layout_plan(struct arena *arena, const struct key_layout *layout,
                             const struct etcd_reply *reply, enum migration_mode mode)
{
    struct table by_name = {0};
    struct texts names = {0};
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        struct etcd_entries entries = etcd_read_range(arena, reply, place);
        FOR_EACH(entry, &entries) {
            /* No apiserver wrote a key with a NUL in it. */
            const char *name = text_after(entry->key, layout->prefixes[place]);
            if (!name || strlen(entry->key) != entry->key_length)
                continue;
            struct stored_service *service = table_get(&by_name, name);
            if (!service) {
                service = arena_alloc(arena, sizeof *service);
                service->name = name;
                table_put(arena, &by_name, name, service);
                texts_add(arena, &names, name);
            }
            service->entries[place] = *entry;
        }
    }
    texts_sort(&names);
    struct moves moves = {0};
    FOR_EACH(name, &names) {
        struct move move = key_layout_decide(arena, table_get(&by_name, *name), mode);
        if (move.kind != MOVE_NONE)
            LIST_APPEND(arena, &moves, move);
    }
    return moves;
}

struct etcd_transaction *key_layout_transaction(const struct key_layout *layout,
                                                const struct move *move)
{
    AUTO_ARENA struct arena arena = {0};
    const struct etcd_entry *entries = move->service->entries;
    const char *keys[PLACE_COUNT];
    struct etcd_transaction *transaction = etcd_transaction_new();
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        keys[place] = key_layout_key(&arena, layout, place, move->service->name);
        etcd_require_unchanged(transaction, keys[place], entries[place].revision);
    }
    enum move_kind kind = move->kind;
    if (kind == MOVE_COPY || kind == MOVE_COPY_AND_PRUNE)
        etcd_add_put(transaction, keys[PLACE_NEW], entries[PLACE_OLD].value,
                     entries[PLACE_OLD].length);
    if (kind == MOVE_COPY_BACK)
        etcd_add_put(transaction, keys[PLACE_OLD], entries[PLACE_NEW].value,
                     entries[PLACE_NEW].length);
    if (kind == MOVE_COPY_AND_PRUNE || kind == MOVE_PRUNE || kind == MOVE_DELETE_OLD)
        etcd_add_delete(transaction, keys[PLACE_OLD]);

    /* Gone from both places, the name is free to be copied if OpenShift makes it again. */
    const char *record =
        kind == MOVE_RECORD && !places_agree(move->service) ? record_of_rival : record_of_copy;
    if (kind == MOVE_DELETE_OLD)
        etcd_add_delete(transaction, keys[PLACE_RECORD]);
    else
        etcd_add_put(transaction, keys[PLACE_RECORD], record, strlen(record));
    return transaction;
}

const char *move_kind_name(enum move_kind kind)
{
    static const char *const names[] = {
        [MOVE_NONE] = "none",         [MOVE_COPY] = "copy",   [MOVE_COPY_AND_PRUNE] = "move",
        [MOVE_RECORD] = "record",     [MOVE_PRUNE] = "prune", [MOVE_COPY_BACK] = "copy-back",
        [MOVE_DELETE_OLD] = "delete", [MOVE_SKIP] = "skip",
    };
    return names[kind];
}
