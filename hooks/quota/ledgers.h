/* The quotas' ledgers as they are stored: watches their ConfigMaps, and writes them. */
#pragma once

#include "admission/quota/ledger.h"
#include "hooks/common/hook.h"
#include "lib/base/map.h"

struct stored_ledger {
    char *name;
    json_t *content;     /* NULL if there is none, or it is of another format */
    int64_t version;     /* 0 if there is none */
    int64_t retry_at_ms; /* after a write was refused; 0 once one succeeds */
    char *failure;       /* of that write */
};

struct ledgers;

/* The hook owns them. */
struct ledgers *ledgers_new(struct hook *hook, void (*on_change)(void *context), void *context);

/* What these return is borrowed. One that is not known reads as one that is not stored. */
const struct stored_ledger *ledgers_get(const struct ledgers *ledgers, const char *name);
const struct map *ledgers_all(const struct ledgers *ledgers);

/* Replaces the version that is known, one write at a time for each ledger. False, with nothing
 * sent, so soon after a refusal. Otherwise `on_done` follows, once the ledger as it now is has been
 * read.
 */
bool ledgers_write(struct ledgers *ledgers, const char *name, const json_t *content,
                   void (*on_done)(const char *name, bool is_stored, void *context), void *context);

/* Forgets those that are not stored. No write may be under way. */
void ledgers_prune(struct ledgers *ledgers);

/* For a ledger whose quota is gone. */
void ledgers_withdraw_notice(const struct ledgers *ledgers, const char *name);
