#include "launcher/cli/commands.h"
#include "launcher/test_cluster/cluster_session.h"
#include "launcher/test_cluster/pool.h"
#include "launcher/test_cluster/teardown.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdio.h>

enum {
    LARGEST_POOL = 32
};

/* Ends the members beyond `size`, and tells the rest of it. */
static bool shrink(struct arena *arena, const struct options *options, const struct recipe *recipe,
                   int64_t size, struct error *err)
{
    AUTO_REGISTRY struct registry registry = {0};
    struct teardown teardown = {0};
    int64_t kept = 0;
    bool is_saved = true;
    if (!registry_open(&registry, arena, options, err))
        return false;
    FOR_EACH(cluster, &registry) {
        if (!pool_has(cluster, recipe))
            continue;
        cluster->pool_size = size;
        /* A member's own timer cannot be changed. */
        if (cluster->pool_idle_ms == options->idle_timeout_ms && kept++ < size)
            is_saved = is_saved && cluster_save(cluster, err);
        else
            teardown_add(&teardown, &registry, cluster);
    }
    teardown_finish(&teardown, &registry);
    return is_saved;
}

static bool fill(struct tenancy *tenancy, int64_t size)
{
    const struct options *options = tenancy->recipe.options;
    AUTO_REGISTRY struct registry registry = {0};
    struct cluster model = {.pool_size = size, .pool_idle_ms = options->idle_timeout_ms};
    struct error err;
    if (!registry_open(&registry, tenancy->arena, options, &err) ||
        !pool_fill(&registry, &tenancy->recipe, model, &err)) {
        command_fail(&err);
        return false;
    }
    /* All are linked to at once, or the log of one that fails could be gone before its turn. */
    struct link *links = arena_alloc(tenancy->arena, registry.count * sizeof *links);
    for (size_t i = 0; i < registry.count; i++)
        if (pool_has(&registry.items[i], &tenancy->recipe))
            link_open(&links[i], &registry.items[i]);
    registry_close(&registry);
    bool is_ready = true;
    for (size_t i = 0; i < registry.count; i++) {
        tenancy->link = links[i];
        is_ready = is_ready && (!links[i].is_open || tenancy_await(tenancy) != OUTCOME_FAILED);
        link_close(&tenancy->link);
    }
    return is_ready;
}

static int run(struct arena *arena, const struct options *options)
{
    int64_t size = 0;
    struct error err;
    if (!text_parse_integer(options->operand, &size) || size < 0 || size > LARGEST_POOL) {
        log_error("the pool's size must be a number from 0 to %d", LARGEST_POOL);
        return STATUS_USAGE;
    }
    if (size == 0) {
        if (!shrink(arena, options, NULL, 0, &err))
            return command_fail(&err);
        puts("The pool is empty.");
        return STATUS_SUCCESS;
    }
    AUTO_TENANCY struct tenancy tenancy = {0};
    if (!tenancy_begin(&tenancy, arena, options, &err) ||
        !shrink(arena, options, &tenancy.recipe, size, &err))
        return command_fail(&err);
    if (!fill(&tenancy, size))
        return shrink(arena, options, &tenancy.recipe, 0, &err) ? STATUS_FAILURE
                                                                : command_fail(&err);
    /* Others may have claimed or removed some meanwhile. */
    struct registry registry;
    size_t count = 0;
    if (!registry_read(&registry, arena, options, &err))
        return command_fail(&err);
    FOR_EACH(cluster, &registry)
        count += pool_has(cluster, &tenancy.recipe);
    printf("The pool has %zu cluster%s.\n", count, count == 1 ? "" : "s");
    return STATUS_SUCCESS;
}

const struct command command_pool = {
    .name = "pool",
    .summary = "keep unused test clusters ready for `up` and `exec`",
    .operand = "N",
    .takes = TAKES_RECIPE | TAKES_POOL,
    .help =
        "`up` and `exec` claim one at once, if they have the same binaries, configs, flags and\n"
        "manifests, and a replacement starts. `pool 0` empties every pool.\n"
        "\n"
        "Examples:\n"
        "  davit pool 2 --manifests config/crd/\n"
        "  davit pool 0\n",
    .run = run,
};
