#include "launcher/cli/commands.h"
#include "launcher/prepare/planning.h"
#include "launcher/prepare/report.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "patches/migration.h"
#include "patches/storage.h"

#include <signal.h>
#include <stdio.h>

enum {
    MAX_PASSES = 10
};

struct outcome {
    struct event_base *loop;
    bool is_json;
    json_t *moves;
    json_t *skipped; /* by key, as each pass skips them again */
    bool has_ended;
    enum migration_result result;
    struct error err;
};

static void on_move(const struct migration *migration, const struct move *move)
{
    struct outcome *outcome = migration->context;
    AUTO_ARENA struct arena arena = {0};
    const char *name = arena_take(&arena, text_printable(move->service->name));
    const char *action = move_kind_name(move->kind);
    if (move->kind == MOVE_SKIP) {
        if (json_object_get(outcome->skipped, name))
            return;
        json_object_set_new(outcome->skipped, name, json_true());
        log_warning("APIService %s: %s", name, move->reason);
    }
    json_array_append_new(outcome->moves, json_pack("{s:s, s:s, s:s*}", "name", name, "action",
                                                    action, "reason", move->reason));
    if (!outcome->is_json)
        printf("%-9s  %s\n", action, name);
}

static void on_end(const struct migration *migration, enum migration_result result,
                   const char *reason)
{
    struct outcome *outcome = migration->context;
    outcome->has_ended = true;
    outcome->result = result;
    error_write(&outcome->err, "%s",
                reason ? reason : "the keys keep changing; stop the masters that write them");
}

static void run_passes(struct migration *migration, struct outcome *outcome)
{
    outcome->result = MIGRATION_RACED;
    for (int pass = 0; pass < MAX_PASSES && outcome->result == MIGRATION_RACED; pass++) {
        outcome->has_ended = false;
        migration_start(migration);
        while (!outcome->has_ended && event_base_loop(outcome->loop, EVLOOP_ONCE) == 0)
            continue;
    }
    migration_clear(migration);
}

static bool migrate(const struct plan *plan, const struct options *options, struct outcome *outcome)
{
    struct migration migration = {
        .plan = plan,
        .mode = options->reverse ? MIGRATE_REVERSE
                : options->prune ? MIGRATE_PRUNE
                                 : MIGRATE_COPY,
        .dry_run = options->dry_run,
        .on_move = on_move,
        .on_end = on_end,
        .context = outcome,
    };
    AUTO_ARENA struct arena arena = {0};
    if (!storage_read_endpoints(&arena, plan, &migration.endpoints, &outcome->err))
        return false;
    outcome->loop = event_base_new();
    if (!outcome->loop)
        return error_system(&outcome->err, "make the event loop");
    bool started = http_client_new(outcome->loop, &migration.http, &outcome->err);
    if (started)
        run_passes(&migration, outcome);
    http_client_free(migration.http);
    event_base_free(outcome->loop);
    if (started && outcome->result == MIGRATION_FAILED && plan->etcd.wanted)
        error_write(&outcome->err, "%s; the embedded etcd only runs under `davit run`",
                    outcome->err.text);
    return started && outcome->result == MIGRATION_DONE;
}

static int run(struct arena *arena, const struct options *options)
{
    if (options->prune && options->reverse) {
        log_error("--prune and --reverse do not go together");
        return STATUS_USAGE;
    }
    AUTO_PLANNING struct planning planning = {0};
    if (!command_plan(arena, options, &planning) ||
        report_log_invalid(&planning.plan->findings) > 0)
        return STATUS_FAILURE;
    if (!migration_is_needed(planning.plan) && !options->reverse) {
        log_error("%s is OpenShift's, and reads the old place; name a stock one with --apiserver",
                  planning.apiserver);
        return STATUS_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    json_auto_t *moves = json_array();
    json_auto_t *skipped = json_object();
    struct outcome outcome = {
        .is_json = options_want_json(options), .moves = moves, .skipped = skipped};
    bool done = migrate(planning.plan, options, &outcome);
    if (outcome.is_json)
        fputs(json_to_pretty(arena, moves), stdout);
    fflush(stdout);
    if (!done)
        return command_fail(&outcome.err);
    log_info("%zu %s, %zu skipped", json_array_size(moves) - json_object_size(skipped),
             options->dry_run ? "to do (this was a dry run)" : "done", json_object_size(skipped));
    return STATUS_SUCCESS;
}

const struct command command_migrate = {
    .name = "migrate-apiservices",
    .group = GROUP_DATA,
    .summary = "copy APIServices from OpenShift's place in etcd, or back",
    .takes = TAKES_CONFIG | TAKES_FOLDERS | TAKES_OUTPUT | TAKES_MIGRATION,
    .help = "Does once, by hand, what `davit run` does by itself: copies each APIService from\n"
            "PREFIX/apiservices/ to PREFIX/apiregistration.k8s.io/apiservices/. etcd must be\n"
            "running. Take a snapshot of it first.\n"
            "\n"
            "Examples:\n"
            "  davit migrate-apiservices -c master-config.yaml --dry-run\n"
            "  davit migrate-apiservices -c master-config.yaml --prune\n"
            "  davit migrate-apiservices -c master-config.yaml --reverse\n",
    .run = run,
};
