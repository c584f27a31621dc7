/* How a test cluster differs from one that `init` makes and `run` starts. */
#pragma once

#include "flags/plan.h"
#include "launcher/prepare/binaries.h"

/* Trades durability and memory for time, through this process's environment. What the user has set
 * there stays. */
void cluster_defaults_set_environment(void);

/* Adds the defaults of a test cluster, and refuses a plan that listens beyond loopback, or keeps
 * its data elsewhere. */
void cluster_defaults_adjust_plan(struct plan *plan, const struct binary_settings *binaries);
