/* Whether another user could have changed a file or a folder. root counts as no other user: it can
 * change anything, and it owns the volumes of a pod. A path that does not exist passes. */
#pragma once

#include "lib/base/error.h"

/* Fails if another user owns it, or the link that leads to it. */
bool privacy_check_owner(const char *path, struct error *err);

/* The same. If it is this user's own and others may write to it, it also gets mode 0700, or 0600
 * for a file. A folder that root shares with everyone, such as /tmp, stays as it is. */
bool privacy_ensure(const char *path, struct error *err);
