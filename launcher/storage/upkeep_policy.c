#include "launcher/storage/upkeep_policy.h"

#include "lib/base/text.h"

enum {
    WARNING_PERCENT = 80,
    DISARM_PERCENT = 95, /* above it, the alarm would be back at once */
    WORTHWHILE_BYTES = 100 << 20,
    LOG_FILE_BYTES = 64000000, /* etcd exits if it cannot set aside its next one */
};

static bool exceeds(int64_t bytes, const struct etcd_status *status, int percent)
{
    return status->quota_bytes > 0 && bytes > status->quota_bytes / 100 * percent;
}

/* A defragmentation writes a second copy of all that is in use. */
static int64_t needed_bytes(const struct etcd_status *status)
{
    return status->in_use_bytes + status->in_use_bytes / 10;
}

bool upkeep_policy_has_room(const struct upkeep_facts *facts)
{
    return facts->disk_free_bytes >= needed_bytes(&facts->status);
}

/* It stops all reads and writes for a while, so it must gain much. */
static bool frees_much(const struct etcd_status *status)
{
    int64_t unused = status->size_bytes - status->in_use_bytes;
    return exceeds(status->size_bytes, status, WARNING_PERCENT)
               ? unused >= status->size_bytes / 4
               : unused >= status->size_bytes / 2 && unused >= WORTHWHILE_BYTES;
}

enum etcd_task upkeep_policy_next(const struct upkeep_facts *facts)
{
    const struct etcd_status *status = &facts->status;
    bool may_defragment = !facts->has_defragmented && upkeep_policy_has_room(facts);
    if (!facts->is_embedded || status->is_corrupt)
        return ETCD_READ_STATUS;
    if (!status->is_full)
        return may_defragment && frees_much(status) ? ETCD_DEFRAGMENT : ETCD_READ_STATUS;
    if (!exceeds(status->size_bytes, status, WARNING_PERCENT))
        return ETCD_DISARM;
    if (!facts->has_compacted)
        return ETCD_COMPACT;
    if (may_defragment)
        return ETCD_DEFRAGMENT;
    return exceeds(status->size_bytes, status, DISARM_PERCENT) ? ETCD_READ_STATUS : ETCD_DISARM;
}

const char *upkeep_policy_problem(struct arena *arena, const struct upkeep_facts *facts)
{
    const struct etcd_status *status = &facts->status;
    if (status->is_corrupt)
        return "it has raised the alarm CORRUPT; restore a backup";
    if (!status->is_full)
        return NULL;
    if (!facts->is_embedded)
        return "it has raised the alarm NOSPACE, so writes fail; compact it, defragment it and "
               "disarm the alarm, with etcdctl";
    if (upkeep_policy_next(facts) != ETCD_READ_STATUS)
        return "it has raised the alarm NOSPACE, so writes fail; davit is making room";
    if (!facts->has_defragmented)
        return arena_format(arena,
                            "it has raised the alarm NOSPACE, and its disk is full: making room in "
                            "the database needs %s, and %s is free; make room on that disk",
                            text_size(arena, needed_bytes(status)),
                            text_size(arena, facts->disk_free_bytes));
    return arena_format(arena,
                        "it has raised the alarm NOSPACE, and live data fills %s of its quota of "
                        "%s; restart davit with a larger ETCD_QUOTA_BACKEND_BYTES",
                        text_size(arena, status->size_bytes),
                        text_size(arena, status->quota_bytes));
}

const char *upkeep_policy_warning(struct arena *arena, const struct upkeep_facts *facts)
{
    const struct etcd_status *status = &facts->status;
    if (facts->disk_free_bytes < LOG_FILE_BYTES)
        return arena_format(arena, "its disk is nearly full, with %s free; make room there",
                            text_size(arena, facts->disk_free_bytes));
    if (!exceeds(status->size_bytes, status, WARNING_PERCENT))
        return NULL;
    return arena_format(arena,
                        "its database is past %d%% of its quota, at %s of %s; delete objects, or "
                        "raise ETCD_QUOTA_BACKEND_BYTES",
                        WARNING_PERCENT, text_size(arena, status->size_bytes),
                        text_size(arena, status->quota_bytes));
}
