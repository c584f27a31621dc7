/* One pass of the etcd-prefix fixup: one read of the keys, and then a transaction for each move.
 * Each stands by itself, so a pass may be cut short at any point, or run beside another. */
#pragma once

#include "flags/plan.h"
#include "patches/key_layout.h"

enum migration_result {
    MIGRATION_DONE,
    MIGRATION_RACED,   /* a key changed meanwhile; another pass will see to it */
    MIGRATION_REFUSED, /* the store works, but davit has no way to read these keys in it */
    MIGRATION_FAILED,
};

/* The caller fills the first part and zeroes the rest. It must not move while in use. */
struct migration {
    const struct plan *plan;
    struct http_client *http;
    struct etcd_endpoints endpoints; /* may be renewed between passes */
    enum migration_mode mode;
    bool dry_run;
    /* For each move that was made, or would be, and each that is skipped. */
    void (*on_move)(const struct migration *migration, const struct move *move);
    /* May be called before `migration_start` returns. `reason` is NULL for the first two. */
    void (*on_end)(const struct migration *migration, enum migration_result result,
                   const char *reason);
    void *context;

    struct arena arena; /* of one pass */
    struct key_layout layout;
    struct etcd etcd;
    struct moves moves;
    size_t next;
    bool raced;
    bool was_idle; /* the last pass found the old place empty, and nothing to do */
};

/* OpenShift's own binary reads the old place itself. */
bool migration_is_needed(const struct plan *plan);

void migration_start(struct migration *migration);
void migration_clear(struct migration *migration);
