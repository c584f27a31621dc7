#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <stdlib.h>

static struct office *office_of(void *watch)
{
    return ((struct hook_watch *)watch)->hook->state;
}

static void on_pair_changed(const char *name, const char *namespace, void *context)
{
    struct office *office = context;
    struct quota *quota = map_get(&office->quotas, name);
    if (quota)
        holder_note_change(office, quota, namespace);
}

static void on_namespace(const char *name, json_t *object, void *watch)
{
    struct office *office = office_of(watch);
    mapping_set_namespace(&office->mapping, name, json_at(object, "metadata"));
    rounds_wake(office);
}

static void free_quota(void *value)
{
    struct quota *quota = value;
    holder_forget_shares(quota);
    quota_spec_clear(&quota->spec);
    json_decref(quota->stale_shares);
    json_decref(quota->first_seen);
    free(quota->problem);
    free(quota->ledger_name);
    free(quota->uid);
    free(quota->name);
    free(quota);
}

/* Keeps, for each resource, how many names of `hard` are about it. */
static void count_limits(struct office *office, const struct quota *quota, int change)
{
    FOR_EACH(limit, &quota->spec.hard) {
        const char *resource = footprint_resource_of(limit->name);
        if (!resource)
            continue;
        json_int_t before = json_integer_value(json_object_get(office->limited, resource));
        json_object_set_new(office->limited, resource, json_integer(before + change));
        if (before + change == 0)
            json_object_del(office->limited, resource);
        if (before == 0 || before + change == 0) {
            office->registration_changed_ms = clock_now_ms();
            hook_wake(office->hook, 0);
        }
    }
}

static struct quota *add_quota(struct office *office, const char *name, const char *uid)
{
    struct quota *quota = memory_alloc(sizeof *quota);
    quota->name = memory_copy_text(name);
    quota->uid = memory_copy_text(uid);
    quota->ledger_name = memory_format(LEDGER_PREFIX "%s", uid);
    quota->stale_shares = json_object();
    quota->first_seen = json_object();
    map_add(&office->quotas, name, quota);
    return quota;
}

static void read_spec(struct office *office, struct quota *quota, const json_t *object)
{
    struct error err;
    count_limits(office, quota, -1);
    quota_spec_clear(&quota->spec);
    bool is_valid = !object || quota_spec_read(object, &quota->spec, &err);
    AUTO_FREE char *problem = is_valid ? NULL : memory_format("not enforced: %s", err.text);
    AUTO_FREE char *subject = memory_format("ClusterResourceQuota %s", quota->name);
    memory_set_text(&quota->problem, problem);
    hook_notice(office->hook, subject, problem);
    quota->generation = json_integer_value(json_at(object, "metadata.generation"));
    count_limits(office, quota, 1);
    mapping_set_quota(&office->mapping, quota->name, quota->spec.selector);
    holder_recount(office, quota);
    event_active(office->tick, EV_TIMEOUT, 0);
}

static void withdraw_notices(const struct office *office, const struct quota *quota)
{
    AUTO_ARENA struct arena arena = {0};
    hook_notice(office->hook, arena_format(&arena, STATUS_SUBJECT, quota->name), NULL);
    hook_notice(office->hook, arena_format(&arena, WRITE_SUBJECT, quota->ledger_name), NULL);
}

static void on_quota(const char *name, json_t *object, void *watch)
{
    struct office *office = office_of(watch);
    const char *uid = json_text_at(object, "metadata.uid");
    struct quota *quota = map_get(&office->quotas, name);
    office_stir(office);
    if (quota && !text_equal(quota->uid, uid)) {
        withdraw_notices(office, quota);
        read_spec(office, quota, NULL);
        free_quota(map_remove(&office->quotas, name));
        quota = NULL;
    }
    if (!object)
        return;
    quota = quota ? quota : add_quota(office, name, uid);
    if (quota->generation != json_integer_value(json_at(object, "metadata.generation")))
        read_spec(office, quota, object);
    uint64_t hash = publisher_hash_status(json_at(object, "status"));
    quota->needs_publishing = quota->needs_publishing || hash != quota->status_hash;
    quota->status_hash = hash;
}

struct ledger *books_ledger(struct office *office, const char *name)
{
    struct ledger *ledger = map_get(&office->ledgers, name);
    if (!ledger) {
        ledger = memory_alloc(sizeof *ledger);
        ledger->office = office;
        ledger->name = memory_copy_text(name);
        map_add(&office->ledgers, name, ledger);
    }
    return ledger;
}

void books_adopt_ledger(struct ledger *ledger, const json_t *config_map)
{
    /* The reply to our own write comes before the watch has caught up with it. */
    if (config_map && object_version(config_map) <= ledger->version)
        return;
    json_decref(ledger->content);
    ledger->content = config_map ? ledger_decode(config_map) : NULL;
    ledger->version = object_version(config_map);
    AUTO_FREE char *subject = memory_format("ConfigMap " LEDGER_NAMESPACE "/%s", ledger->name);
    hook_notice(ledger->office->hook, subject,
                config_map && !ledger->content
                    ? "not a ledger of version 1; its quota admits nothing until it is deleted"
                    : NULL);
}

static void on_ledger(const char *key, json_t *config_map, void *watch)
{
    struct office *office = office_of(watch);
    const char *name = text_after(key, LEDGER_NAMESPACE "/");
    if (!text_after(name, LEDGER_PREFIX))
        return;
    books_adopt_ledger(books_ledger(office, name), config_map);
    office_stir(office);
    if (office->reviews)
        rounds_wake(office);
}

void books_forget_ledger(void *value)
{
    struct ledger *ledger = value;
    api_cancel(&ledger->call);
    json_decref(ledger->content);
    json_decref(ledger->draft);
    free(ledger->name);
    free(ledger);
}

static void on_own_object(const char *key, json_t *object, void *watch)
{
    (void)key;
    (void)object;
    hook_wake(office_of(watch)->hook, 0);
}

/* OpenShift has one, and patches its server to serve the CRD all the same. */
static void on_api_service(const char *name, json_t *object, void *watch)
{
    AUTO_FREE char *subject = memory_format("APIService %s", name);
    hook_notice(
        office_of(watch)->hook, subject,
        json_is_object(json_at(object, "spec.service"))
            ? "sends requests for quotas to another server, so they cannot be read; delete it, "
              "and take it out of --apiservices, or else skip this hook"
            : NULL);
}

void books_open(struct office *office)
{
    static const struct watch_spec specs[COUNT_OF(office->watches)] = {
        {.path = "/api/v1/namespaces", .metadata_only = true, .on_change = on_namespace},
        {.path = QUOTA_COLLECTION, .must_exist = true, .page_size = 20, .on_change = on_quota},
        {.path = LEDGER_COLLECTION, .label = LEDGER_LABEL, .on_change = on_ledger},
        {.path = REGISTRATIONS,
         .name = REGISTRATION_NAME,
         .metadata_only = true,
         .on_change = on_own_object},
        {.path = API_CRDS, .name = QUOTA_CRD, .metadata_only = true, .on_change = on_own_object},
        {.path = "/apis/apiregistration.k8s.io/v1/apiservices",
         .name = "v1." QUOTA_GROUP,
         .on_change = on_api_service},
    };
    office->mapping = (struct mapping){.on_pair_changed = on_pair_changed, .context = office};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        office->watches[i] = (struct hook_watch){.spec = specs[i], .is_required = true};
        hook_watch(office->hook, &office->watches[i]);
    }
}

bool books_are_synced(const struct office *office)
{
    for (size_t i = 0; i < COUNT_OF(office->watches); i++)
        if (!office->watches[i].has_synced || office->watches[i].failure)
            return false;
    return true;
}

void books_close(struct office *office)
{
    mapping_clear(&office->mapping);
    map_clear(&office->quotas, free_quota);
    map_clear(&office->ledgers, books_forget_ledger);
}
