/* Copies APIServices from OpenShift's place in etcd to upstream's: before kube-apiserver starts, so
 * that controllers never see those APIs missing, and on after, for what an old master writes. */
#include "hooks/common/hook.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "patches/migration.h"
#include "patches/storage.h"

#include <string.h>

enum {
    POLL_MS = 3000,
    EMPTY_POLL_MS = 15000, /* while OpenShift's place holds no keys */
    REFUSED_POLL_MS = 60000,
};

struct state {
    struct migration migration;
    struct worker *reader;
    struct arena credentials; /* as they were last read */
    json_t *reported;         /* the subjects of this pass's notices */
    struct task *run;         /* that waits for the pass */
    enum migration_result result;
    const char *reason;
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
    struct state *state = ((struct hook *)migration->context)->state;
    state->result = result;
    state->reason = reason ? arena_copy(&state->run->arena, reason) : NULL;
    task_resume(state->run);
}

/* While their disk hangs, the pass goes on with the credentials that were read last. */
static void start_pass(struct worker_job *job, const char *failure, void *context)
{
    struct state *state = context;
    state->migration.etcd.is_down = false;
    if (!failure) {
        arena_move(&state->credentials, &job->arena);
        state->migration.endpoints = *(struct etcd_endpoints *)job->data;
    }
    if (failure && (job || !state->credentials.blocks))
        on_end(&state->migration, MIGRATION_FAILED, failure);
    else
        migration_start(&state->migration);
}

static bool reconcile(struct task *run)
{
    struct state *state = run->context;
    if (!migration_is_needed(run->hook->context->inputs.plan))
        return true;
    if (task_once(run, "pass")) {
        state->run = run;
        json_object_clear(state->reported);
        struct worker_job job = {.name = "reading the etcd prefix hook's credentials",
                                 .run = storage_run_reading,
                                 .on_done = start_pass,
                                 .context = state,
                                 .stall_ms = WORKER_STALL_MS,
                                 .input = state->migration.plan};
        worker_start(run->hook->context->loop, &job, &state->reader);
        return task_suspend(run);
    }
    /* The supervisor reports an outage, during which no old master can write either. */
    if (state->result == MIGRATION_FAILED && state->migration.etcd.is_down &&
        run->hook->health == HOOK_READY) {
        task_again(run, POLL_MS);
        return true;
    }
    if (state->result == MIGRATION_FAILED)
        return task_fail(run, "%s; %s", state->reason,
                         strstr(state->reason, "database space exceeded")
                             ? "etcd is full"
                             : "with no data from OpenShift 3, this hook can be skipped");
    if (state->result == MIGRATION_RACED)
        return task_repeat(run, "another writer keeps changing the keys");
    if (state->result == MIGRATION_REFUSED)
        report(run->hook, "etcd",
               arena_format(&run->arena, "APIServices that OpenShift stored cannot be copied: %s",
                            state->reason));
    hook_keep_notices(run->hook, state->reported);
    task_again(run, state->result == MIGRATION_REFUSED ? REFUSED_POLL_MS
                    : state->migration.was_idle        ? EMPTY_POLL_MS
                                                       : POLL_MS);
    return true;
}

static void release(void *resource)
{
    struct state *state = resource;
    worker_cancel(&state->reader);
    migration_clear(&state->migration);
    arena_clear(&state->credentials);
}

static void start(struct hook *hook)
{
    struct state *state = hook->state;
    state->reported = hook_own_json(hook, json_object());
    state->migration = (struct migration){.plan = hook->context->inputs.plan,
                                          .http = hook->context->api.http,
                                          .mode = MIGRATE_COPY,
                                          .on_move = on_move,
                                          .on_end = on_end,
                                          .context = hook};
    hook_own(hook, state, release);
}

const struct hook_type etcd_prefix_hook = {
    .name = "apiregistration.k8s.io-etcdprefix",
    .after = AFTER_ETCD,
    .state_size = sizeof(struct state),
    .start = start,
    .reconcile = reconcile,
};
