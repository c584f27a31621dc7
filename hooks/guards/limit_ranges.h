/* A cache of every namespace's LimitRanges. Requests can do without it, so it holds up no hook. */
#pragma once

#include "lib/kube/api.h"

struct limit_ranges;

struct limit_ranges *limit_ranges_new(struct event_base *loop, struct api api);

/* An array of objects that have just a `spec`, borrowed until the loop next runs. NULL if the cache
 * is not current. Both of these accept NULL. */
json_t *limit_ranges_get(const struct limit_ranges *cache, const char *namespace);
void limit_ranges_free(struct limit_ranges *cache);
