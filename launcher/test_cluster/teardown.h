/* Ends several test clusters side by side. */
#pragma once

#include "launcher/test_cluster/control_client.h"

/* Starts zeroed. */
struct teardown {
    struct ending *items;
    size_t count;
};

/* Asks for the cluster's end, and takes it out of the user's kubeconfig and of any pool. The
 * registry must be open. Logs what fails, and ends the cluster all the same. */
bool teardown_add(struct teardown *teardown, const struct registry *registry,
                  struct cluster *cluster);

/* Closes the registry, and waits until they are all gone. */
void teardown_finish(struct teardown *teardown, struct registry *registry);
