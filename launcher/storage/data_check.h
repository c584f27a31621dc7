/* Judges whether a plan may go on with the cluster's data: that it is still there, and that these
 * versions may follow those that last served it. */
#pragma once

#include "launcher/storage/backup_schedule.h"

struct data_settings {
    bool is_required;    /* even if nothing shows that there was any */
    bool is_new_cluster; /* the user knows that it is gone */
    bool allows_skew;
};

/* Adds findings to the plan, and changes nothing else. */
void data_check(struct plan *plan, const struct data_settings *settings, const char *state_folder,
                const struct backup_survey *backups);

/* The same for a reload, which never starts a new cluster. */
void data_check_reload(struct plan *plan);
