/* What is kept of a test cluster after a failure: its log, its audit log, its events and its other
 * objects, with no Secret's data. */
#pragma once

#include "launcher/test_cluster/cluster_session.h"

/* For before the tests run. It makes nothing. */
bool artifacts_check_folder(const char *folder, struct error *err);

/* Replaces those of an earlier failure. Unless the cluster `is_up`, there is only its log. Blocks.
 */
bool artifacts_write(const struct cluster_session *session, const char *folder, bool is_up,
                     struct error *err);
