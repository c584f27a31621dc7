/* Where OpenShift keeps APIServices in etcd and where upstream does, and what to do about each one.
 * Every decision here is pure, and comes out as one guarded transaction. */
#pragma once

#include "lib/kube/etcd.h"

#define DEFAULT_ETCD_PREFIX "/registry" /* kube-apiserver's own */

enum place {
    PLACE_OLD,    /* OpenShift's */
    PLACE_NEW,    /* upstream's */
    PLACE_RECORD, /* davit's note that the old key has been dealt with */
    PLACE_COUNT,
};

struct key_layout {
    const char *prefixes[PLACE_COUNT];
};

/* One name, and what each place holds for it. */
struct stored_service {
    const char *name;
    struct etcd_entry entries[PLACE_COUNT];
};

enum migration_mode {
    MIGRATE_COPY,
    MIGRATE_PRUNE,
    MIGRATE_REVERSE,
};

enum move_kind {
    MOVE_NONE,
    MOVE_COPY,           /* old to new */
    MOVE_COPY_AND_PRUNE, /* and delete the old */
    MOVE_RECORD,         /* both exist; note that the new one stands */
    MOVE_PRUNE,          /* delete the old */
    MOVE_COPY_BACK,      /* new to old */
    MOVE_DELETE_OLD,     /* on the way back, because the new one was deleted */
    MOVE_SKIP,           /* it cannot be moved, for `reason` */
};

struct move {
    enum move_kind kind;
    const struct stored_service *service;
    const char *reason;
};

struct moves {
    struct move *items;
    size_t count;
};

/* `etcd_prefix` is the flag's value, with or without slashes. */
struct key_layout key_layout_make(struct arena *arena, const char *etcd_prefix);
const char *key_layout_key(struct arena *arena, const struct key_layout *layout, enum place place,
                           const char *name);

/* A new transaction that reads all three places at one revision. */
struct etcd_transaction *key_layout_read_all(const struct key_layout *layout);

/* The moves that the answer to `key_layout_read_all` calls for, without those of kind MOVE_NONE. */
struct moves key_layout_plan(struct arena *arena, const struct key_layout *layout,
                             const struct etcd_reply *reply, enum migration_mode mode);

struct move key_layout_decide(struct arena *arena, const struct stored_service *service,
                              enum migration_mode mode);

/* A new transaction that makes the move, unless one of its keys has changed since it was read. */
struct etcd_transaction *key_layout_transaction(const struct key_layout *layout,
                                                const struct move *move);

/* "copy", "prune" and so on. */
const char *move_kind_name(enum move_kind kind);

/* What stands before the slash of each resource's keys. A NULL prefix is the default one. */
const char *key_layout_root(struct arena *arena, const char *etcd_prefix);
