#include "launcher/test_cluster/seeding.h"

#include "hooks/webhook/rules.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/etcd.h"
#include "patches/key_layout.h"
#include "patches/storage.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Within etcd's default limits for one request. */
    MAX_BATCH_ENTRIES = 128,
    MAX_BATCH_BYTES = 1 << 20,

    SAVE_RETRY_MS = 50,
    MAX_SAVE_TRIES = 40,
    MAX_SEEDS = 8,
    MAX_SEED_BYTES = HTTP_MAX_BODY_BYTES,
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
    /* A policy that is made later takes up to a second to act. */
    {"validatingadmissionpolicies", REGISTRATION_NAME},
    {"validatingadmissionpolicybindings", REGISTRATION_NAME},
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

/* A seed's file is this line with its key, then each entry as a line "LENGTH NAME" and that many
 * bytes, and last the SHA-256 of all that. */
#define HEADER "davit-seed 1 %s\n"

static const char *path_of(struct arena *arena, const char *cache, const char *key)
{
    return arena_format(arena, "%s/seeds/%.32s", cache, key);
}

void seeding_drop(const char *cache, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    struct error err;
    (void)file_remove_tree(path_of(&arena, cache, key), &err);
}

/* Whoever can write a seed can give out rights in the cluster. */
static char *read_checked(struct arena *arena, int fd, size_t *length)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_size < SHA256_DIGEST_LENGTH || status.st_size > MAX_SEED_BYTES)
        return NULL;
    char *bytes = arena_alloc(arena, (size_t)status.st_size);
    unsigned char sum[SHA256_DIGEST_LENGTH];
    *length = (size_t)status.st_size - sizeof sum;
    if (read(fd, bytes, (size_t)status.st_size) != status.st_size ||
        memcmp(SHA256((unsigned char *)bytes, *length, sum), bytes + *length, sizeof sum) != 0)
        return NULL;
    bytes[*length] = '\0';
    return bytes;
}

static bool parse(struct arena *arena, char *next, const char *end, struct etcd_entries *entries)
{
    while (next < end) {
        char *name = NULL;
        size_t length = strtoul(next, &name, 10);
        char *line_end = strchr(name, '\n');
        if (*name++ != ' ' || !line_end || length >= (size_t)(end - line_end))
            return false;
        *line_end = '\0';
        LIST_APPEND(arena, entries, {name, strlen(name), line_end + 1, length, 0});
        next = line_end + 1 + length;
    }
    return entries->count > 0;
}

/* False if there is none. One that is damaged, or not this user's, is dropped. */
static bool read_seed(struct arena *arena, const char *cache, const char *key,
                      struct etcd_entries *entries)
{
    const char *path = path_of(arena, cache, key);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    const char *header = arena_format(arena, HEADER, key);
    size_t length = 0;
    char *bytes = read_checked(arena, fd, &length);
    struct etcd_entries parsed = {0};
    if (text_after(bytes, header) &&
        parse(arena, bytes + strlen(header), bytes + length, &parsed)) {
        futimens(fd, NULL);
        *entries = parsed;
        return true;
    }
    if (access(path, F_OK) == 0)
        log_info("dropping the seed %s, which is damaged", path);
    seeding_drop(cache, key);
    return false;
}

static void drop_oldest(struct arena *arena, const char *folder)
{
    struct texts paths = {0};
    struct texts by_age = {0};
    struct error err;
    (void)file_list(arena, folder, &paths, &err);
    FOR_EACH(path, &paths) {
        struct stat status;
        if (lstat(*path, &status) == 0)
            texts_add(arena, &by_age,
                      arena_format(arena, "%020jd %s", (intmax_t)status.st_mtime, *path));
    }
    texts_sort(&by_age);
    for (size_t i = 0; i + MAX_SEEDS < by_age.count; i++)
        unlink(strchr(by_age.items[i], ' ') + 1);
}

/* Also drops the seeds that have gone unused the longest, if there are many. */
static void write_seed(const char *cache, const char *key, const struct etcd_entries *entries)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_format(&bytes, HEADER, key);
    FOR_EACH(entry, entries) {
        buffer_format(&bytes, "%zu %s\n", entry->length, entry->key);
        buffer_add(&bytes, entry->value, entry->length);
    }
    unsigned char sum[SHA256_DIGEST_LENGTH];
    buffer_add(&bytes, SHA256((unsigned char *)bytes.data, bytes.length, sum), sizeof sum);

    const char *path = path_of(&arena, cache, key);
    AUTO_DRAFT struct file_draft draft = {0};
    struct error err;
    if (file_make_folders(path_folder(&arena, path), 0700, &err) &&
        file_draft_open(&arena, path, &draft, &err) &&
        file_write_all(draft.fd, bytes.data, bytes.length) && file_draft_publish(&draft, &err))
        drop_oldest(&arena, path_folder(&arena, path));
}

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
    (void)read_seed(&seeding->seed_arena, seeding->cache, seeding->key, &seeding->seed);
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
        write_seed(seeding->cache, seeding->key, &kept);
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
