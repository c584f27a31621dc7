/* Reads the config again for a reload. A worker does all that needs a file or a binary, so the loop
 * goes on supervising and answering the webhook. */
#pragma once

#include "launcher/supervisor/revision.h"
#include "lib/base/worker.h"

/* The data of the job. Its JSON has the stamps of the files that the plan was made from. */
struct revision_load {
    const struct run_settings *settings;
    const struct secrets *secrets;
    bool needs_data; /* the cluster has served, so an empty folder is refused */

    struct revision *revision; /* inspected and checked, and composed if nothing is invalid */
    const char *failure;       /* of the composing, or NULL */
    json_t *named_stamps;      /* of the files that the plan only names, too */
};

/* A job that lacks only its callback. The last two may be NULL. */
struct worker_job revision_loader_job(const struct run_settings *settings,
                                      const struct revision *running,
                                      const struct backup_schedule *backups,
                                      const struct front_door *door);
