/* The embedded etcd's data folder, as seen from outside. */
#pragma once

#include "flags/plan.h"

/* What is in it: etcd's own files, and where a restore builds their successor. */
#define DATA_MEMBER "member"
#define DATA_DATABASE DATA_MEMBER "/snap/db"
#define DATA_RESTORING "restoring"

/* NULL if the plan embeds no etcd. */
const char *data_folder_of(const struct plan *plan);

/* If not, etcd would start a new cluster there. */
bool data_folder_has_data(const char *folder);

/* A text that changes when other data takes the place of this, even a copy of it. */
const char *data_folder_identity(struct arena *arena, const char *folder);

/* What this user may still write on its disk; INT64_MAX if that is not known. */
int64_t data_folder_free_bytes(const char *folder);

/* Makes the folder if it must, and takes the lock that a run and a restore each hold. */
bool data_folder_lock(const char *folder, int *lock, struct error *err);

/* Fails if etcd must not start there: a part is lost, a restore was cut off, or data is required
 * and absent. */
bool data_folder_check(const char *folder, bool requires_data, struct error *err);
