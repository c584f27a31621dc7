/* Copies APIServices from OpenShift's place in etcd to upstream's: before kube-apiserver starts, so
 * that controllers never see those APIs missing, and on after, for what an old master writes. */
#include "hooks/common/hook.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "patches/migration.h"

#include <string.h>

enum {
    POLL_MS = 3000,
    EMPTY_POLL_MS = 15000, /* while OpenShift's place holds no keys */
    REFUSED_POLL_MS = 60000,
};

struct state {
    struct migration migration;
    json_t *reported; /* the subjects of this pass's notices */
};

static void report(struct hook *hook, const char *subject, const char *problem)
{
    struct state *state = hook->state;
    hook_notice(hook, subject, problem);
    AUTO_FREE char *key = text_printable(subject);
    json_object_set_new(state->reported, key, json_true());
}

static void on_move(const struct migration *migration, const struct move *move)
{
    AUTO_ARENA struct arena arena = {0};
    const char *key = key_layout_key(&arena, &migration->layout, PLACE_OLD, move->service->name);
    if (move->kind == MOVE_SKIP)
        report(migration->context, key, move->reason);
    else if (move->kind == MOVE_COPY)
        log_info("copied %s to %s", key, migration->layout.prefixes[PLACE_NEW]);
}

static void on_end(const struct migration *migration, enum migration_result result,
                   const char *reason)
{
    struct hook *hook = migration->context;
    const struct state *state = hook->state;
    if (result == MIGRATION_FAILED) {
        hook_fail(hook, "%s; %s", reason,
                  strstr(reason, "database space exceeded")
                      ? "etcd is full"
                      : "with no data from OpenShift 3, this hook can be skipped");
        return;
    }
    if (result == MIGRATION_RACED) {
        hook_repeat(hook);
        return;
    }
    if (result == MIGRATION_REFUSED) {
        AUTO_FREE char *problem =
            memory_format("APIServices that OpenShift stored cannot be copied: %s", reason);
        report(hook, "etcd", problem);
    }
    hook_keep_notices(hook, state->reported);
    hook_wake(hook, result == MIGRATION_REFUSED ? REFUSED_POLL_MS
                    : migration->was_idle       ? EMPTY_POLL_MS
                                                : POLL_MS);
    hook_succeed(hook);
}

static void start(struct hook *hook)
{
    struct state *state = hook->state;
    state->reported = json_object();
    state->migration = (struct migration){.plan = hook->context->inputs.plan,
                                          .http = hook->context->api.http,
                                          .mode = MIGRATE_COPY,
                                          .on_move = on_move,
                                          .on_end = on_end,
                                          .context = hook};
}

static void run(struct hook *hook)
{
    struct state *state = hook->state;
    json_object_clear(state->reported);
    if (migration_is_needed(hook->context->inputs.plan))
        migration_start(&state->migration);
    else
        hook_succeed(hook);
}

static void stop(struct hook *hook)
{
    struct state *state = hook->state;
    migration_clear(&state->migration);
    json_decref(state->reported);
}

const struct hook_type etcd_prefix_hook = {
    .name = "apiregistration.k8s.io-etcdprefix",
    .is_early = true,
    .state_size = sizeof(struct state),
    .start = start,
    .stop = stop,
    .run = run,
};
