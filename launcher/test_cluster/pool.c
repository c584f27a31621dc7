#include "launcher/test_cluster/pool.h"

#include "launcher/test_cluster/cluster_key.h"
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
    /* A member must do for any request that has its key. */
    struct cluster_spec common = *spec;
    common.own.is_fast = false;
    common.own.keeps_audit_log = true;
    int64_t count = 0;
    FOR_EACH(cluster, registry)
        count += pool_has(cluster, spec);
    for (; count < model.pool_size; count++) {
        struct cluster member = {.pool_size = model.pool_size, .pool_idle_ms = model.pool_idle_ms};
        if (!daemon_start(registry, &common, &member, NULL, err))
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

/* Of several pools, it speaks of the one that came nearest. */
static void explain_miss(const struct registry *registry, const struct cluster_spec *spec)
{
    struct texts nearest = {0};
    FOR_EACH(member, registry) {
        if (!pool_has(member, NULL))
            continue;
        struct texts names = cluster_key_compare(registry->arena, spec->key, member->key);
        if (nearest.count == 0 || names.count < nearest.count)
            nearest = names;
    }
    if (nearest.count > 0)
        log_info("starting a new cluster, as those in the pool differ in: %s",
                 texts_join(registry->arena, &nearest, "; "));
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
    if (!has_claimed && model.pool_size > 0)
        log_info("starting a new cluster, as those in the pool are not healthy");
    else if (!has_claimed)
        explain_miss(registry, spec);
    if (!pool_fill(registry, spec, model, &err))
        log_warning("the pool was not refilled: %s", err.text);
    return has_claimed;
}
