#include "admission/plugins/scc/set.h"

#include "lib/base/map.h"

#include <stdlib.h>
#include <string.h>

#define ITEM_SIZE sizeof(const struct scc *)

struct scc_set {
    struct map by_name;
    struct scc_list order;
};

struct scc_set *scc_set_new(void)
{
    return memory_alloc(sizeof(struct scc_set));
}

static void release(void *scc)
{
    scc_free(scc);
}

void scc_set_free(struct scc_set *set)
{
    if (!set)
        return;
    map_clear(&set->by_name, release);
    free(set->order.items);
    free(set);
}

/* Where it is, or would go. */
static size_t place_of(const struct scc_list *order, const struct scc *scc)
{
    size_t low = 0;
    for (size_t high = order->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (scc_compare(order->items[middle], scc) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct scc *scc_set_put(struct scc_set *set, const char *name, json_t *object)
{
    struct scc_list *order = &set->order;
    struct scc *old = map_remove(&set->by_name, name);
    if (old) {
        size_t place = place_of(order, old);
        memmove(&order->items[place], &order->items[place + 1],
                (--order->count - place) * ITEM_SIZE);
        scc_free(old);
    }
    if (!object)
        return NULL;
    struct scc *scc = scc_new(object);
    size_t place = place_of(order, scc);
    order->items = memory_check(reallocarray(order->items, order->count + 1, ITEM_SIZE));
    memmove(&order->items[place + 1], &order->items[place], (order->count++ - place) * ITEM_SIZE);
    order->items[place] = scc;
    map_add(&set->by_name, name, scc);
    return scc;
}

const struct scc *scc_set_get(const struct scc_set *set, const char *name)
{
    return map_get(&set->by_name, name);
}

struct scc_list scc_set_list(const struct scc_set *set)
{
    return set->order;
}
