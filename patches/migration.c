#include "patches/migration.h"

bool migration_is_needed(const struct plan *plan)
{
    return !capabilities_flag_type(plan->binary, "openshift-config");
}

static void end_in_failure(const struct migration *migration, const struct etcd_reply *reply)
{
    migration->on_end(migration, reply->is_refused ? MIGRATION_REFUSED : MIGRATION_FAILED,
                      reply->failure);
}

static void on_moved(const struct etcd_reply *reply, void *context);

static void make_next_move(struct migration *migration)
{
    for (; migration->next < migration->moves.count; migration->next++) {
        const struct move *move = &migration->moves.items[migration->next];
        if (!migration->dry_run && move->kind != MOVE_SKIP) {
            struct etcd_transaction *transaction = key_layout_transaction(&migration->layout, move);
            etcd_transact(&migration->etcd, transaction, on_moved, migration);
            return;
        }
        migration->on_move(migration, move);
    }
    migration->on_end(migration, migration->raced ? MIGRATION_RACED : MIGRATION_DONE, NULL);
}

static void on_moved(const struct etcd_reply *reply, void *context)
{
    struct migration *migration = context;
    if (reply->failure) {
        end_in_failure(migration, reply);
        return;
    }
    if (reply->has_succeeded)
        migration->on_move(migration, &migration->moves.items[migration->next]);
    else
        migration->raced = true;
    migration->next++;
    make_next_move(migration);
}

static void on_listed(const struct etcd_reply *reply, void *context)
{
    struct migration *migration = context;
    if (reply->failure) {
        end_in_failure(migration, reply);
        return;
    }
    migration->moves =
        key_layout_plan(&migration->arena, &migration->layout, reply, migration->mode);
    migration->next = 0;
    migration->raced = false;
    migration->was_idle = migration->moves.count == 0 &&
                          etcd_read_range(&migration->arena, reply, PLACE_OLD).count == 0;
    make_next_move(migration);
}

static void list_all_places(struct migration *migration)
{
    struct etcd_transaction *transaction = key_layout_read_all(&migration->layout);
    etcd_transact(&migration->etcd, transaction, on_listed, migration);
}

static void on_old_place_listed(const struct etcd_reply *reply, void *context)
{
    struct migration *migration = context;
    if (reply->failure)
        end_in_failure(migration, reply);
    else if (etcd_read_range(&migration->arena, reply, 0).count > 0)
        list_all_places(migration);
    else
        migration->on_end(migration, MIGRATION_DONE, NULL);
}

/* Most clusters have nothing in the old place, and need not have the new one read every time. */
static void list_old_place(struct migration *migration)
{
    struct etcd_transaction *transaction = etcd_transaction_new();
    etcd_add_range(transaction, migration->layout.prefixes[PLACE_OLD]);
    etcd_transact(&migration->etcd, transaction, on_old_place_listed, migration);
}

void migration_start(struct migration *migration)
{
    struct arena *arena = &migration->arena;
    migration_clear(migration);
    migration->layout = key_layout_make(arena, plan_text(migration->plan, "etcd-prefix"));
    migration->etcd.http = migration->http;
    migration->etcd.endpoints = migration->endpoints;
    if (migration->endpoints.count == 0)
        migration->on_end(migration, MIGRATION_REFUSED, "the config has no http(s) URL for etcd");
    else if (migration->was_idle)
        list_old_place(migration);
    else
        list_all_places(migration);
}

void migration_clear(struct migration *migration)
{
    etcd_cancel(&migration->etcd);
    arena_clear(&migration->arena);
}
