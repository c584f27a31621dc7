#include "launcher/test_cluster/teardown.h"

#include "launcher/test_cluster/control_server.h"
#include "lib/base/log.h"
#include "lib/kube/kubeconfig_merge.h"

struct doomed {
    struct cluster cluster;
    struct link link;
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

    struct doomed doomed = {.cluster = *cluster};
    link_open(&doomed.link, cluster);
    /* Held first, so that it ends even if this process is killed once the record has no name. */
    link_say(&doomed.link, LEASH_HOLD);
    /* Its name is free from now on. If the disk is too full to say so, it soon will be anyway. */
    *cluster = (struct cluster){.folder = cluster->folder, .key = ""};
    (void)cluster_save(cluster, &err);
    link_let_go(&doomed.link);
    LIST_APPEND(arena, teardown, doomed);
    return is_clean;
}

void teardown_finish(struct teardown *teardown, struct registry *registry)
{
    struct error err;
    registry_close(registry);
    FOR_EACH(doomed, teardown) {
        link_await_end(&doomed->link, &doomed->cluster);
        link_close(&doomed->link);
    }
    if (teardown->count > 0)
        (void)registry_read(registry, registry->arena, registry->options, &err); /* to tidy it */
}
