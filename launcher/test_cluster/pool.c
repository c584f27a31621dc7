#include "launcher/test_cluster/pool.h"

#include "launcher/test_cluster/control_server.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    ANSWER_TIMEOUT_MS = 2000
};

bool pool_has(const struct cluster *cluster, const struct cluster_spec *spec)
{
    return !cluster->name && cluster->pool_size > 0 &&
           (!spec || text_equal(cluster->key, spec->key));
}

bool pool_fill(struct registry *registry, const struct cluster_spec *spec, struct cluster model,
               struct error *err)
{
    int64_t count = 0;
    FOR_EACH(cluster, registry)
        count += pool_has(cluster, spec);
    for (; count < model.pool_size; count++) {
        struct cluster member = {.pool_size = model.pool_size, .pool_idle_ms = model.pool_idle_ms};
        if (!daemon_start(registry, spec, &member, NULL, err))
            return false;
        LIST_APPEND(registry->arena, registry, member);
    }
    return true;
}

/* One that is passed over ends as its client closes. The word waits in the socket before the daemon
 * answers, so after a good answer it no longer expires. */
static bool hold_if_healthy(const struct cluster *member, struct control_client *client)
{
    return control_client_open(client, member) && control_client_send(client, CONTROL_HOLD) &&
           control_client_wait(client, clock_now_ms() + ANSWER_TIMEOUT_MS, -1) == CONTROL_STATE &&
           (text_equal(control_client_state(client), "ready") ||
            text_equal(control_client_state(client), "starting"));
}

bool pool_claim(struct registry *registry, const struct cluster_spec *spec, struct cluster *cluster,
                struct control_client *client)
{
    struct cluster model = {0};
    struct error err;
    bool has_claimed = false;
    FOR_EACH(member, registry) {
        if (has_claimed || !pool_has(member, spec))
            continue;
        bool is_healthy = hold_if_healthy(member, client);
        model = *member;
        member->name = is_healthy ? cluster->name : NULL;
        member->is_for_exec = cluster->is_for_exec;
        member->pool_size = member->pool_idle_ms = 0;
        has_claimed = cluster_save(member, &err) && is_healthy;
        if (has_claimed)
            *cluster = *member;
    }
    if (!pool_fill(registry, spec, model, &err))
        log_warning("the pool was not refilled: %s", err.text);
    return has_claimed;
}
