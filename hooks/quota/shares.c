#include "hooks/quota/shares.h"

#include "hooks/quota/counter.h"

#include <stdlib.h>

struct shares {
    struct map by_namespace; /* the usage of each that has any */
    struct usage total;
    json_t *stale; /* namespaces, as keys */
};

struct shares *shares_new(void)
{
    struct shares *shares = memory_alloc(sizeof *shares);
    shares->stale = json_object();
    return shares;
}

static void free_share(void *share)
{
    usage_clear(share);
    free(share);
}

void shares_forget(struct shares *shares)
{
    map_clear(&shares->by_namespace, free_share);
    usage_clear(&shares->total);
}

void shares_free(struct shares *shares)
{
    shares_forget(shares);
    json_decref(shares->stale);
    free(shares);
}

void shares_mark_stale(struct shares *shares, const char *namespace)
{
    json_object_set(shares->stale, namespace, json_true());
}

static void recount(struct shares *shares, struct quota_view view, const char *namespace)
{
    struct usage *share = map_remove(&shares->by_namespace, namespace);
    const struct counter *counter = NULL;
    share = share ? share : memory_alloc(sizeof *share);
    usage_add(&shares->total, share, -1);
    usage_clear(share);
    if (map_get(view.namespaces, namespace))
        MAP_EACH(counter, view.counters)
            counter_add_usage(counter, namespace, &view.quota->spec, share);
    usage_add(&shares->total, share, 1);
    if (share->count > 0)
        map_add(&shares->by_namespace, namespace, share);
    else
        free(share);
}

const struct usage *shares_usage(struct shares *shares, struct quota_view view,
                                 const char *namespace)
{
    const char *stale = NULL;
    json_t *value = NULL;
    json_object_foreach(shares->stale, stale, value)
        recount(shares, view, stale);
    json_object_clear(shares->stale);
    return namespace ? map_get(&shares->by_namespace, namespace) : &shares->total;
}
