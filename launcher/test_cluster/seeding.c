#include "launcher/test_cluster/seeding.h"

#include "launcher/test_cluster/seed.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "patches/key_layout.h"
#include "patches/storage.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Within etcd's default limits for one request. */
    MAX_BATCH_ENTRIES = 128,
    MAX_BATCH_BYTES = 1 << 20,

    SAVE_RETRY_MS = 50,
    MAX_SAVE_TRIES = 40,
};

/* Only these are kept, so no namespace, Secret, service account or webhook ever is. */
static const struct kept_range {
    const char *prefix;
    const char *mark; /* that a value must hold, or NULL */
} kept_ranges[] = {
    {"clusterroles", NULL},
    {"clusterrolebindings", NULL},
    {"roles", NULL},
    {"rolebindings", NULL},
    {"priorityclasses", NULL},
    {"flowschemas", NULL},
    {"prioritylevelconfigurations", NULL},
    {"apiextensions.k8s.io/customresourcedefinitions", NULL},
    {"apiregistration.k8s.io/apiservices", "kube-aggregator.kubernetes.io/automanaged"},
    {"security.openshift.io/securitycontextconstraints", NULL},
    /* The Services, and the addresses and ports that they were given. */
    {"services/specs", NULL},
    {"ranges", NULL},
    {"ipaddresses", NULL},
    {"servicecidrs", NULL},
};

/* It is made only once all of /readyz passes, so a fast start would lack it. */
#define LAST_MADE "/services/specs/default/kubernetes"

struct seeding {
    struct supervisor_loan loan;
    struct arena arena;
    const char *cache;
    const char *key;
    const char *root; /* of every key in etcd */
    enum seed_stage stage;
    struct etcd etcd;
    struct event *timer;
    int save_tries;

    struct arena seed_arena;
    struct etcd_entries seed;
    size_t loaded;
};

static void conclude(struct seeding *seeding, enum seed_stage stage)
{
    seeding->stage = stage;
    seeding->seed = (struct etcd_entries){0};
    arena_clear(&seeding->seed_arena);
    seeding->loan.advance(seeding->loan.context);
}

static void load_batch(struct seeding *seeding);

/* kube-apiserver and the hooks make whatever a part of a seed lacks. */
static void on_loaded(const struct etcd_reply *reply, void *context)
{
    struct seeding *seeding = context;
    if (reply->failure)
        log_info("going on without a seed: %s", reply->failure);
    if (!reply->has_succeeded) {
        conclude(seeding, SEED_UNUSED);
    } else if (seeding->loaded < seeding->seed.count) {
        load_batch(seeding);
    } else if (seeding->seed.count == 0) {
        conclude(seeding, SEED_ABSENT);
    } else {
        log_info("loaded a seed of %zu objects into etcd", seeding->seed.count);
        conclude(seeding, SEED_LOADED);
    }
}

/* With no seed it puts nothing, and only finds out whether a server has used this etcd before. */
static void load_batch(struct seeding *seeding)
{
    struct etcd_transaction *transaction = etcd_transaction_new();
    AUTO_FREE char *sign_of_use = memory_format("%s/namespaces/default", seeding->root);
    etcd_require_unchanged(transaction, sign_of_use, 0);
    size_t bytes = 0;
    for (size_t i = 0; i < MAX_BATCH_ENTRIES && seeding->loaded < seeding->seed.count; i++) {
        const struct etcd_entry *entry = &seeding->seed.items[seeding->loaded];
        bytes += entry->length;
        if (i > 0 && bytes > MAX_BATCH_BYTES)
            break;
        etcd_add_put(transaction, entry->key, entry->value, entry->length);
        seeding->loaded++;
    }
    etcd_transact(&seeding->etcd, transaction, on_loaded, seeding);
}

void seeding_load(struct seeding *seeding)
{
    struct error err;
    if (seeding->stage != SEED_UNTRIED)
        return;
    seeding->stage = SEED_UNUSED;
    if (!storage_read_members(&seeding->arena, seeding->loan.plan, &seeding->etcd.endpoints,
                              &err) ||
        seeding->etcd.endpoints.count == 0)
        return;
    (void)seed_read(&seeding->seed_arena, seeding->cache, seeding->key, &seeding->seed);
    seeding->stage = SEED_LOADING;
    load_batch(seeding);
}

static void on_read(const struct etcd_reply *reply, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct seeding *seeding = context;
    struct etcd_entries kept = {0};
    bool is_whole = false;
    for (size_t i = 0; i < COUNT_OF(kept_ranges) && !reply->failure; i++) {
        const char *mark = kept_ranges[i].mark;
        struct etcd_entries entries = etcd_read_range(&arena, reply, i);
        FOR_EACH(entry, &entries) {
            is_whole = is_whole || text_ends(entry->key, LAST_MADE);
            if (!mark || memmem(entry->value, entry->length, mark, strlen(mark)))
                LIST_APPEND(&arena, &kept, *entry);
        }
    }
    if (is_whole)
        seed_write(seeding->cache, seeding->key, &kept);
    if (is_whole || reply->failure || ++seeding->save_tries == MAX_SAVE_TRIES)
        conclude(seeding, SEED_UNUSED);
    else
        timer_set(seeding->timer, SAVE_RETRY_MS);
}

static void read_all(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct seeding *seeding = context;
    struct etcd_transaction *transaction = etcd_transaction_new();
    for (size_t i = 0; i < COUNT_OF(kept_ranges); i++) {
        AUTO_FREE char *prefix = memory_format("%s/%s/", seeding->root, kept_ranges[i].prefix);
        etcd_add_range(transaction, prefix);
    }
    etcd_transact(&seeding->etcd, transaction, on_read, seeding);
}

void seeding_save(struct seeding *seeding)
{
    if (seeding->stage != SEED_ABSENT)
        return;
    seeding->stage = SEED_SAVING;
    timer_set(seeding->timer, 0);
}

enum seed_stage seeding_stage(const struct seeding *seeding)
{
    return seeding->stage;
}

struct seeding *seeding_new(const struct supervisor_loan *loan, const char *cache, const char *key)
{
    struct seeding *seeding = memory_alloc(sizeof *seeding);
    *seeding = (struct seeding){.loan = *loan,
                                .cache = cache,
                                .stage = cache ? SEED_UNTRIED : SEED_UNUSED,
                                .etcd.http = loan->http,
                                .timer = memory_check(evtimer_new(loan->loop, read_all, seeding))};
    struct arena *arena = &seeding->arena;
    seeding->key = arena_copy(arena, key);
    seeding->root = key_layout_root(arena, plan_text(loan->plan, "etcd-prefix"));
    return seeding;
}

void seeding_free(struct seeding *seeding)
{
    etcd_cancel(&seeding->etcd);
    event_free(seeding->timer);
    arena_clear(&seeding->seed_arena);
    arena_clear(&seeding->arena);
    free(seeding);
}
