/* What each namespace uses of one quota, and their total. A share is worked out again only when it
 * has been marked as stale and is then asked for. */
#pragma once

#include "hooks/quota/store.h"

/* One quota, as the leader sees it at this moment. All is borrowed. */
struct quota_view {
    const struct quota *quota;
    const struct map *namespaces; /* that it selects */
    const struct map *counters;   /* by resource */
};

struct shares;

struct shares *shares_new(void);
void shares_free(struct shares *shares);

void shares_mark_stale(struct shares *shares, const char *namespace);

/* Drops every share, and the total. */
void shares_forget(struct shares *shares);

/* What one namespace uses, or for a NULL one all of them. Borrowed, and NULL if that is nothing. */
const struct usage *shares_usage(struct shares *shares, struct quota_view view,
                                 const char *namespace);
