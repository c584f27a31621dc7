/* Finds each guard's config, wherever it is written, and hands it to the guard. */
#pragma once

#include "admission/config/entry.h"
#include "admission/plugins/table.h"

struct guard_reader {
    struct plan *plan;
    const struct plugin_entries *entries;
    struct texts fields_read; /* by any guard so far */
};

/* Completes the entry of a guard that is on. If it has nothing to do, that gets no fingerprint. */
void guard_config_read(struct guard_reader *reader, enum guard_id id, struct guard_entry *entry);

/* Whether it would have nothing to do. This reports nothing. */
bool guard_config_is_idle(const struct guard_reader *reader, enum guard_id id);

/* Reports the fields that only a guard would read, and that none has. */
void guard_config_report_unread(const struct guard_reader *reader);
