/* Says what a test cluster has only pretended to do, so that nobody takes it for the real thing. */
#pragma once

#include "lib/kube/api.h"

struct live_report {
    bool has_stored_kinds;
    bool has_nodes;
    bool has_command_failed;
    int64_t simulated_pods;
};

/* Logs which kinds were only stored, how many pods were simulated, and what is not ready. Blocks.
 */
bool live_report_log(const struct http_peer *admin, const struct live_report *report,
                     struct error *err);
