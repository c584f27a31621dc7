#include "launcher/test_cluster/pool.h"

#include "launcher/test_cluster/control_server.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    ANSWER_PATIENCE_MS = 2000
};

bool pool_has(const struct cluster *cluster, const struct recipe *recipe)
{
    return !cluster->name && cluster->pool_size > 0 &&
           (!recipe || text_equal(cluster->key, recipe->key));
}

bool pool_fill(struct registry *registry, const struct recipe *recipe, struct cluster model,
               struct error *err)
{
    int64_t count = 0;
    FOR_EACH(cluster, registry)
        count += pool_has(cluster, recipe);
    for (; count < model.pool_size; count++) {
        struct cluster member = {.pool_size = model.pool_size, .pool_idle_ms = model.pool_idle_ms};
        if (!daemon_start(registry, recipe, &member, NULL, err))
            return false;
        LIST_APPEND(registry->arena, registry, member);
    }
    return true;
}

/* One that is passed over ends as its link closes. The word waits in the socket before the daemon
 * answers, so after a good answer it no longer expires. */
static bool hold_if_sound(const struct cluster *member, struct link *link)
{
    return link_open(link, member) && link_say(link, LEASH_HOLD) &&
           link_wait(link, clock_now_ms() + ANSWER_PATIENCE_MS, -1) == LINK_NEWS &&
           (text_equal(link_state(link), "ready") || text_equal(link_state(link), "starting"));
}

bool pool_claim(struct registry *registry, const struct recipe *recipe, struct cluster *cluster,
                struct link *link)
{
    struct cluster model = {0};
    struct error err;
    bool has_claimed = false;
    FOR_EACH(member, registry) {
        if (has_claimed || !pool_has(member, recipe))
            continue;
        bool is_sound = hold_if_sound(member, link);
        model = *member;
        member->name = is_sound ? cluster->name : NULL;
        member->is_lent = cluster->is_lent;
        member->pool_size = member->pool_idle_ms = 0;
        has_claimed = cluster_save(member, &err) && is_sound;
        if (has_claimed)
            *cluster = *member;
    }
    if (!pool_fill(registry, recipe, model, &err))
        log_warning("the pool was not refilled: %s", err.text);
    return has_claimed;
}
