#include "hooks/quota/ledgers.h"

#include "hooks/common/informer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <stdlib.h>

enum {
    WRITE_TIMEOUT_MS = 5000,
    RETRY_MS = 1000,
};

struct ledgers {
    struct hook *hook;
    void (*on_change)(void *context);
    void *context;
    struct map entries; /* by name */
};

struct entry {
    struct stored_ledger stored; /* first, so that `ledgers_all` can give the map as it is */
    struct ledgers *ledgers;
    struct api_call call;
    void (*on_done)(const char *name, bool is_stored, void *context);
    void *context;
};

static struct entry *open_entry(struct ledgers *ledgers, const char *name)
{
    struct entry *entry = map_get(&ledgers->entries, name);
    if (!entry) {
        entry = memory_alloc(sizeof *entry);
        entry->ledgers = ledgers;
        entry->stored.name = memory_copy_text(name);
        map_add(&ledgers->entries, name, entry);
    }
    return entry;
}

static void free_entry(void *value)
{
    struct entry *entry = value;
    api_cancel(&entry->call);
    json_decref(entry->stored.content);
    free(entry->stored.name);
    free(entry->stored.failure);
    free(entry);
}

static void adopt(struct entry *entry, const json_t *config_map)
{
    struct stored_ledger *stored = &entry->stored;
    /* The reply to our own write comes before the watch has caught up with it. */
    if (config_map && object_version(config_map) <= stored->version)
        return;
    json_decref(stored->content);
    stored->content = config_map ? ledger_decode(config_map) : NULL;
    stored->version = object_version(config_map);
    AUTO_FREE char *subject = memory_format("ConfigMap " LEDGER_NAMESPACE "/%s", stored->name);
    hook_notice(entry->ledgers->hook, subject,
                config_map && !stored->content
                    ? "not a ledger of version 1; its quota admits nothing until it is deleted"
                    : NULL);
}

static void on_config_map(const char *key, json_t *config_map, void *context)
{
    struct ledgers *ledgers = context;
    const char *name = text_after(key, LEDGER_NAMESPACE "/");
    if (!text_after(name, LEDGER_PREFIX))
        return;
    adopt(open_entry(ledgers, name), config_map);
    ledgers->on_change(ledgers->context);
}

static void notice_write(const struct ledgers *ledgers, const char *name, const char *failure)
{
    AUTO_FREE char *subject = memory_format("writing ConfigMap " LEDGER_NAMESPACE "/%s", name);
    hook_notice(ledgers->hook, subject, failure);
}

static void send_about(struct entry *entry, const char *method, const json_t *body,
                       void (*on_reply)(const struct api_reply *reply, void *entry))
{
    bool is_new = body && entry->stored.version == 0;
    AUTO_FREE char *path = memory_format(LEDGER_COLLECTION "%s%s", is_new ? "" : "/",
                                         is_new ? "" : entry->stored.name);
    struct api_request request = {.method = is_new ? "POST" : method,
                                  .path = path,
                                  .body = body,
                                  .timeout_ms = WRITE_TIMEOUT_MS,
                                  .on_reply = on_reply,
                                  .context = entry};
    api_send(&entry->ledgers->hook->context->api, &request, &entry->call);
}

static void on_read_again(const struct api_reply *reply, void *context)
{
    struct entry *entry = context;
    if (!reply->failure || reply->status == 404)
        adopt(entry, reply->failure ? NULL : reply->object);
    entry->on_done(entry->stored.name, false, entry->context);
}

static void on_written(const struct api_reply *reply, void *context)
{
    struct entry *entry = context;
    bool is_race = reply->status == 409 || reply->status == 404;
    notice_write(entry->ledgers, entry->stored.name, is_race ? NULL : reply->failure);
    memory_set_text(&entry->stored.failure, is_race ? NULL : reply->failure);
    entry->stored.retry_at_ms = reply->failure && !is_race ? clock_now_ms() + RETRY_MS : 0;
    if (reply->failure) {
        send_about(entry, "GET", NULL, on_read_again);
        return;
    }
    adopt(entry, reply->object);
    entry->on_done(entry->stored.name, true, entry->context);
}

bool ledgers_write(struct ledgers *ledgers, const char *name, const json_t *content,
                   void (*on_done)(const char *name, bool is_stored, void *context), void *context)
{
    struct entry *entry = open_entry(ledgers, name);
    if (clock_now_ms() < entry->stored.retry_at_ms)
        return false;
    json_auto_t *config_map = ledger_encode(name, entry->stored.version, content);
    entry->on_done = on_done;
    entry->context = context;
    send_about(entry, "PUT", config_map, on_written);
    return true;
}

void ledgers_prune(struct ledgers *ledgers)
{
    const struct stored_ledger *stored = NULL;
    MAP_EACH(stored, &ledgers->entries)
        if (stored->version == 0 && clock_now_ms() >= stored->retry_at_ms)
            free_entry(map_remove(&ledgers->entries, stored->name));
}

void ledgers_withdraw_notice(const struct ledgers *ledgers, const char *name)
{
    notice_write(ledgers, name, NULL);
}

const struct stored_ledger *ledgers_get(const struct ledgers *ledgers, const char *name)
{
    static const struct stored_ledger none;
    const struct entry *entry = map_get(&ledgers->entries, name);
    return entry ? &entry->stored : &none;
}

const struct map *ledgers_all(const struct ledgers *ledgers)
{
    return &ledgers->entries;
}

static void release(void *ledgers)
{
    map_clear(&((struct ledgers *)ledgers)->entries, free_entry);
}

struct ledgers *ledgers_new(struct hook *hook, void (*on_change)(void *context), void *context)
{
    static const struct collection config_maps = {
        .watch = {.path = LEDGER_COLLECTION, .label = LEDGER_LABEL}};
    struct ledgers *ledgers = arena_alloc(&hook->arena, sizeof *ledgers);
    *ledgers = (struct ledgers){.hook = hook, .on_change = on_change, .context = context};
    informer_start(hook, &config_maps,
                   (struct subscriber){.on_change = on_config_map, .context = ledgers});
    return hook_own(hook, ledgers, release);
}
