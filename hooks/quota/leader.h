/* The work of the replica that holds the Lease: it counts the objects, and settles the ledgers.
 * Every replica has one of these, which does nothing but stand for election while it is not
 * leading.
 */
#pragma once

#include "hooks/quota/counter.h"
#include "hooks/quota/ledgers.h"
#include "hooks/quota/store.h"

struct leader_events {
    void (*on_usage)(const struct quota *quota, void *context); /* which may have changed */
    void (*on_share)(const char *quota, const char *namespace, void *context); /* likewise */
    void (*on_counter_state)(void *context);
    void *context;
};

struct leader;

/* Borrows the store and the ledgers. The hook owns the leader. */
struct leader *leader_new(struct hook *hook, const struct store *store,
                          const struct ledgers *ledgers, struct leader_events events);

/* Stands for election, and starts or stops counting. With no quota, it stands only for other work.
 */
void leader_tick(struct leader *leader, bool has_other_work);

/* A hook type's `retire`: it gives the Lease back, and does not stand again. */
bool leader_retire(struct leader *leader);

bool leader_holds_lease(const struct leader *leader);
bool leader_is_counting(const struct leader *leader); /* under the Lease that it holds now */
bool leader_is_changing(const struct leader *leader); /* it has just won or lost the Lease */

/* What the store reports. */
void leader_note_selection(struct leader *leader, const struct quota *quota, const char *namespace);
void leader_note_spec(struct leader *leader, const struct quota *quota);
void leader_note_removed(struct leader *leader, const struct quota *quota);

/* Brings a draft of the quota's ledger in line with the count. `*draft` is NULL for a ledger that
 * cannot be read, and is made for one that is not stored. */
void leader_settle(struct leader *leader, const struct quota *quota, json_t **draft);
bool leader_wants_to_settle(const struct leader *leader, const struct quota *quota);

/* How far the count of a name in `hard` can be trusted. */
enum counter_state leader_counter_state(const struct leader *leader, const char *name);

/* What one namespace uses, or for a NULL one all of them. Borrowed, and NULL if that is nothing. */
const struct usage *leader_usage(struct leader *leader, const struct quota *quota,
                                 const char *namespace);
