#include "launcher/cli/commands.h"
#include "launcher/test_cluster/cluster_session.h"
#include "launcher/test_cluster/pool.h"
#include "launcher/test_cluster/teardown.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdio.h>

enum {
    MAX_POOL_SIZE = 32
};

/* Ends the members beyond `size`, and tells the rest of it. */
static bool shrink(struct arena *arena, const struct options *options,
                   const struct cluster_spec *spec, int64_t size, struct error *err)
{
    AUTO_REGISTRY struct registry registry = {0};
    struct teardown teardown = {0};
    int64_t kept = 0;
    bool is_saved = true;
    if (!registry_open(&registry, arena, &options->run.folders, err))
        return false;
    FOR_EACH(cluster, &registry) {
        if (!pool_has(cluster, spec))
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

static bool fill(struct cluster_session *session, const struct options *options, int64_t size)
{
    AUTO_REGISTRY struct registry registry = {0};
    struct cluster model = {.pool_size = size, .pool_idle_ms = options->idle_timeout_ms};
    struct error err;
    if (!registry_open(&registry, session->arena, &options->run.folders, &err) ||
        !pool_fill(&registry, &session->spec, model, &err)) {
        command_fail(&err);
        return false;
    }
    /* All are connected to at once, or the log of one that fails could be gone before its turn. */
    struct control_client *clients = arena_alloc(session->arena, registry.count * sizeof *clients);
    for (size_t i = 0; i < registry.count; i++)
        if (pool_has(&registry.items[i], &session->spec))
            control_client_open(&clients[i], &registry.items[i]);
    registry_close(&registry);
    bool is_ready = true;
    for (size_t i = 0; i < registry.count; i++) {
        session->client = clients[i];
        is_ready =
            is_ready && (!clients[i].is_open || cluster_session_await(session) != OUTCOME_FAILED);
        control_client_close(&session->client);
    }
    return is_ready;
}

static int run(struct arena *arena, const struct options *options)
{
    int64_t size = 0;
    struct error err;
    if (!text_parse_integer(options->operand, &size) || size < 0 || size > MAX_POOL_SIZE) {
        log_error("the pool's size must be a number from 0 to %d", MAX_POOL_SIZE);
        return STATUS_USAGE;
    }
    if (size == 0) {
        if (!shrink(arena, options, NULL, 0, &err))
            return command_fail(&err);
        puts("The pool is empty.");
        return STATUS_SUCCESS;
    }
    AUTO_CLUSTER_SESSION struct cluster_session session = {0};
    if (!cluster_session_begin(&session, arena, &options->run, &options->cluster, &err) ||
        !shrink(arena, options, &session.spec, size, &err))
        return command_fail(&err);
    if (!fill(&session, options, size))
        return shrink(arena, options, &session.spec, 0, &err) ? STATUS_FAILURE : command_fail(&err);
    /* Others may have claimed or removed some meanwhile. */
    struct registry registry;
    size_t count = 0;
    if (!registry_read(&registry, arena, &options->run.folders, &err))
        return command_fail(&err);
    FOR_EACH(cluster, &registry)
        count += pool_has(cluster, &session.spec);
    printf("The pool has %zu cluster%s.\n", count, count == 1 ? "" : "s");
    return STATUS_SUCCESS;
}

const struct command command_pool = {
    .name = "pool",
    .group = GROUP_TESTS,
    .summary = "keep unused test clusters ready for `up` and `exec`",
    .operand = "N",
    .takes = TAKES_CLUSTER_SPEC | TAKES_POOL,
    .help =
        "`up` and `exec` claim one at once, if they have the same binaries, configs, flags and\n"
        "manifests, and a replacement starts. `pool 0` empties every pool.\n"
        "\n"
        "Examples:\n"
        "  davit pool 2 --strict --kustomize config/crd\n"
        "  davit pool 0\n",
    .run = run,
};
