/* What the leader tells the cluster: each quota's status, and Events for its problems. It also
 * deletes the ledgers of quotas that are gone. */
#pragma once

#include "hooks/quota/leader.h"

/* All are borrowed. */
struct status_sources {
    struct hook *hook;
    const struct store *store;
    const struct ledgers *ledgers;
    struct leader *leader;
};

/* Whether this replica leads, and knows every quota. */
bool status_may_write(const struct status_sources *sources);

/* Nothing is published before this, so that a status that equals the spec means that it is
 * enforced. */
bool status_is_in_force(const struct status_sources *sources, const struct quota *quota);

/* A new `hard` and `used`, of one namespace or, for NULL, of all. */
json_t *status_format_share(const struct status_sources *sources, const struct quota *quota,
                            const char *namespace);

struct status_writer;

/* The hook owns it. */
struct status_writer *status_writer_new(struct status_sources sources);

/* Queues what is due, if this replica leads. */
void status_writer_tick(struct status_writer *writer);

void status_writer_note_usage(struct status_writer *writer, const struct quota *quota);
void status_writer_note_stored(struct status_writer *writer, const struct quota *quota,
                               const json_t *status);
void status_writer_note_removed(struct status_writer *writer, const struct quota *quota);
