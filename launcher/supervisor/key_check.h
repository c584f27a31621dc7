/* Keeps a reload from taking away an encryption key that stored objects still need. */
#pragma once

#include "launcher/supervisor/revision.h"
#include "lib/base/worker.h"

/* False if the new revision has every key that the running server has. Otherwise it fills in the
 * rest of a job, which fails if one of the others is in use. The job reads a snapshot, for which it
 * has a nameless file in `folder`. */
bool key_check_make_job(const struct revision *running, const struct revision *new,
                        const char *folder, struct worker_job *job);
