/* The labels and annotations of every namespace. One watch serves all who need them, and it runs
 * only while someone does. */
#pragma once

#include "lib/kube/watch.h"

struct namespace_cache;

struct namespace_cache *namespace_cache_new(struct event_base *loop, struct api api);

/* Of `subscriber`, which is borrowed, only the callbacks count. They are told at once of what is
 * known already. The object that `on_change` gets has just `labels` and `annotations`; it never
 * changes, so a reference to it may be kept. */
void namespace_cache_subscribe(struct namespace_cache *cache, const struct watch_spec *subscriber);

/* Harmless if it has not subscribed. */
void namespace_cache_unsubscribe(struct namespace_cache *cache,
                                 const struct watch_spec *subscriber);

/* Such an object, borrowed until the loop next runs. NULL if it is unknown, or the watch fails. */
const json_t *namespace_cache_get(const struct namespace_cache *cache, const char *name);

/* Everyone must have unsubscribed. */
void namespace_cache_free(struct namespace_cache *cache);
