#include "launcher/test_cluster/teardown.h"

#include "launcher/test_cluster/control_server.h"
#include "lib/base/log.h"
#include "lib/kube/kubeconfig_merge.h"

struct ending {
    struct cluster cluster;
    struct control_client client;
};

bool teardown_add(struct teardown *teardown, const struct registry *registry,
                  struct cluster *cluster)
{
    struct arena *arena = registry->arena;
    struct error err;
    bool is_clean = !cluster->merged_into ||
                    kubeconfig_unmerge(cluster->merged_into,
                                       cluster_file(arena, cluster, CLUSTER_KUBECONFIG), &err);
    if (!is_clean)
        log_error("%s; context %s stays there", err.text, cluster_context(arena, cluster));

    struct ending ending = {.cluster = *cluster};
    control_client_open(&ending.client, cluster);
    /* Held first, so that it ends even if this process is killed once the record has no name. */
    control_client_send(&ending.client, CONTROL_HOLD);
    /* Its name is free from now on. If the disk is too full to say so, it soon will be anyway. */
    *cluster = (struct cluster){.folder = cluster->folder, .key = ""};
    (void)cluster_save(cluster, &err);
    control_client_request_end(&ending.client);
    LIST_APPEND(arena, teardown, ending);
    return is_clean;
}

void teardown_finish(struct teardown *teardown, struct registry *registry)
{
    struct error err;
    registry_close(registry);
    FOR_EACH(ending, teardown) {
        control_client_await_end(&ending->client, &ending->cluster);
        control_client_close(&ending->client);
    }
    if (teardown->count > 0)
        (void)registry_read(registry, registry->arena, registry->settings, &err); /* to tidy it */
}
