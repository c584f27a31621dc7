/* The leader keeps an AppliedClusterResourceQuota in each namespace that a quota selects, so that
 * the namespace's members can see it. The copy in a namespace that has changed is written soon, and
 * the others, in which only the total is out of date, at a bounded rate. One request at a time. */
#pragma once

#include "hooks/quota/status.h"

struct applied_writer;

/* The hook owns it. */
struct applied_writer *applied_writer_new(struct status_sources sources);

/* Starts or stops with the Lease, and takes up what has been noted. */
void applied_writer_tick(struct applied_writer *writer);

/* While this holds, it needs the Lease even if no quota is left. */
bool applied_writer_has_copies(const struct applied_writer *writer);

/* Its spec or its total may have changed. */
void applied_writer_note_quota(struct applied_writer *writer, const struct quota *quota);

/* The copy in this namespace may have to be made, changed or deleted. */
void applied_writer_note_copy(struct applied_writer *writer, const char *name,
                              const char *namespace, bool is_urgent);
