/* Reads a test cluster's log on the user's behalf. */
#pragma once

#include "launcher/test_cluster/registry.h"

/* These take the open file, which outlasts the folder. */
bool cluster_log_has_error(int log);
void cluster_log_repeat_warnings(int log); /* davit's own, and its errors */
void cluster_log_repeat_failure(int log);  /* the same, after the last child's last lines */

/* Why the daemon ended, as far as it said. */
const char *cluster_log_last_error(struct arena *arena, const struct cluster *cluster);
