/* Lets a service's group read what the server needs of a new folder, and change nothing. */
#pragma once

#include "launcher/init/scaffold.h"

#include <sys/types.h>

/* `name` is a group's name or its number. */
bool sharing_find_group(const char *name, gid_t *group, struct error *err);

/* `made` are the files and folders that were made for the scaffold in `folder`. The authorities'
 * keys and the admin's kubeconfig stay the owner's alone. */
bool sharing_apply(const char *folder, const struct texts *made, gid_t group, struct error *err);
