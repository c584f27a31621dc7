#include "hooks/allocation/record.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_NEW_CLAIMS = 200,
    MAX_CLAIMS = 3000, /* so that the record stays well within a ConfigMap's 1 MiB */
};

struct namespace_state *namespace_state_new(const struct id_pool *pool, const json_t *namespace)
{
    struct namespace_state *state = memory_alloc(sizeof *state);
    const json_t *annotations = json_at(namespace, "metadata.annotations");
    json_t *users = json_object_get(annotations, UID_RANGE_ANNOTATION);
    json_t *level = json_object_get(annotations, MCS_ANNOTATION);
    state->name = arena_copy(&state->arena, json_text_at(namespace, "metadata.name"));
    state->uid = arena_copy(&state->arena, json_text_at(namespace, "metadata.uid"));
    state->version = object_version(namespace);
    if (!users || !level)
        state->annotations =
            json_pack("{s:O*, s:O*, s:O*}", UID_RANGE_ANNOTATION, users, MCS_ANNOTATION, level,
                      GROUPS_ANNOTATION, json_object_get(annotations, GROUPS_ANNOTATION));
    id_pool_find_taken(&state->arena, pool, annotations, &state->taken);
    return state;
}

void namespace_state_free(void *state)
{
    struct namespace_state *namespace = state;
    if (!namespace)
        return;
    json_decref(namespace->annotations);
    arena_clear(&namespace->arena);
    free(namespace);
}

static int64_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static struct namespace_state *find_owner(const struct allocation_view *view, const char *uid,
                                          const json_t *claim)
{
    struct namespace_state *owner = map_get(&view->namespaces, json_text_at(claim, "name"));
    return owner && text_equal(owner->uid, uid) ? owner : NULL;
}

struct namespace_state *allocation_find_target(const struct allocation_view *view, const char *uid,
                                               const json_t *claim)
{
    struct namespace_state *owner = find_owner(view, uid, claim);
    return owner && owner->annotations && owner->version == number_at(claim, "version") ? owner
                                                                                        : NULL;
}

json_t *allocation_make_patch(const struct namespace_state *namespace, const json_t *claim)
{
    json_t *users = json_object_get(namespace->annotations, UID_RANGE_ANNOTATION);
    users = users ? users : json_at(claim, "ids");
    json_t *annotations =
        json_pack("{s:O*, s:O*, s:O*}", UID_RANGE_ANNOTATION, users, GROUPS_ANNOTATION, users,
                  MCS_ANNOTATION, json_at(claim, "level"));
    json_object_update(annotations, namespace->annotations);
    return json_pack("{s:{s:o, s:o}}", "metadata", "resourceVersion",
                     json_sprintf("%" PRId64, namespace->version), "annotations", annotations);
}

/* A claim can go once its patch can no longer land. But one from an earlier lap stays until the
 * cursor has passed it, as it may have landed after another replica listed the namespaces. */
static json_t *carry_claims(json_t *claims, const struct allocation_view *view, int64_t next_id)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *kept = json_object();
    const char *uid = NULL;
    json_t *claim = NULL;
    json_object_foreach(claims, uid, claim) {
        const struct namespace_state *owner = find_owner(view, uid, claim);
        struct id_ranges ids = id_ranges_parse(&arena, json_text_at(claim, "ids"));
        int64_t version = number_at(claim, "version");
        bool is_over =
            owner ? owner->version > version && !owner->annotations : view->version >= version;
        if (ids.count == 0 || (is_over && ids.items[0].min < next_id))
            continue;
        json_t *copy = json_copy(claim);
        if (owner && owner->annotations && owner->version > version)
            json_object_set_new(copy, "version", json_integer(owner->version));
        json_object_set_new(kept, uid, copy);
    }
    return kept;
}

static int compare_ranges(const void *left, const void *right)
{
    int64_t gap = ((const struct id_range *)left)->min - ((const struct id_range *)right)->min;
    return (gap > 0) - (gap < 0);
}

/* Finds free blocks in rising order. */
struct sweep {
    struct id_ranges taken; /* sorted */
    size_t passed;
    int64_t block;
};

static struct sweep begin_sweep(struct arena *arena, const struct allocation_view *view,
                                json_t *claims, int64_t first)
{
    struct sweep sweep = {.block = first};
    const struct namespace_state *namespace = NULL;
    const char *uid = NULL;
    json_t *claim = NULL;
    MAP_EACH(namespace, &view->namespaces)
        FOR_EACH(range, &namespace->taken)
            if (range->max >= first)
                LIST_APPEND(arena, &sweep.taken, *range);
    json_object_foreach(claims, uid, claim) {
        json_auto_t *annotations =
            json_pack("{s:O*, s:O*}", UID_RANGE_ANNOTATION, json_at(claim, "ids"), MCS_ANNOTATION,
                      json_at(claim, "level"));
        id_pool_find_taken(arena, view->pool, annotations, &sweep.taken);
    }
    if (sweep.taken.count > 1)
        qsort(sweep.taken.items, sweep.taken.count, sizeof *sweep.taken.items, compare_ranges);
    return sweep;
}

/* Moves to the first free block from here on, which may lie past the pool's end. */
static int64_t find_free(struct sweep *sweep)
{
    for (; sweep->passed < sweep->taken.count; sweep->passed++) {
        const struct id_range *range = &sweep->taken.items[sweep->passed];
        if (range->min > sweep->block)
            break;
        sweep->block = MAX(sweep->block, range->max + 1);
    }
    return sweep->block;
}

static json_t *make_claim(const struct id_pool *pool, const struct namespace_state *namespace,
                          int64_t block)
{
    AUTO_ARENA struct arena arena = {0};
    return json_pack("{s:s, s:I, s:s, s:s}", "name", namespace->name, "version",
                     (json_int_t) namespace->version, "ids",
                     id_pool_format_ids(&arena, pool, block), "level",
                     id_pool_format_level(&arena, pool, block));
}

json_t *allocation_advance(const json_t *record, const struct allocation_view *view,
                           size_t *starved)
{
    AUTO_ARENA struct arena arena = {0};
    const struct id_pool *pool = view->pool;
    int64_t count = id_pool_count(pool);
    int64_t lap = number_at(record, "lap");
    int64_t next_id = MAX(0, MIN(number_at(record, "next"), (int64_t)UINT32_MAX + 1));
    /* That allocator starts from a list which lacks the claims under way, and takes the lowest free
     * block. It lists again long before it gets this far. */
    if (view->expects_openshift && lap == 0)
        next_id = MAX(next_id, id_pool_first_id(pool, count / 2));
    json_t *claims = carry_claims(json_at(record, "claims"), view, next_id);
    int64_t first = (MAX(next_id - pool->ids.min, 0) + pool->block_size - 1) / pool->block_size;
    struct sweep sweep = begin_sweep(&arena, view, claims, first);

    const struct namespace_state *namespace = NULL;
    size_t added = 0;
    *starved = 0;
    MAP_EACH(namespace, &view->namespaces) {
        if (!namespace->annotations || json_object_get(claims, namespace->uid))
            continue;
        if (added == MAX_NEW_CLAIMS || json_object_size(claims) >= MAX_CLAIMS)
            break;
        if (find_free(&sweep) < count) {
            json_object_set_new(claims, namespace->uid, make_claim(pool, namespace, sweep.block++));
            added++;
        } else {
            ++*starved;
        }
        next_id = MAX(next_id, id_pool_first_id(pool, MIN(sweep.block, count)));
    }
    if (*starved > 0) {
        struct sweep whole = begin_sweep(&arena, view, claims, 0);
        if (find_free(&whole) < count) {
            lap++;
            next_id = 0;
            *starved = 0;
        }
    }
    return json_pack("{s:I, s:I, s:o}", "lap", (json_int_t)lap, "next", (json_int_t)next_id,
                     "claims", claims);
}

bool allocation_is_worth_storing(const json_t *record, const json_t *next)
{
    const char *uid = NULL;
    json_t *claim = NULL;
    json_object_foreach(json_at(next, "claims"), uid, claim)
        if (!json_equal(claim, json_object_get(json_at(record, "claims"), uid)))
            return true;
    return number_at(record, "lap") != number_at(next, "lap") ||
           number_at(record, "next") != number_at(next, "next");
}
