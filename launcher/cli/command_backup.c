#include "launcher/cli/commands.h"
#include "launcher/prepare/report.h"
#include "launcher/state/state_folder.h"
#include "launcher/storage/backup.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* A new object, or NULL with the failure logged. */
static json_t *find_source(struct arena *arena, const struct options *options)
{
    AUTO_PLANNING struct planning planning = {0};
    json_t *source = NULL;
    struct error err;
    if (options->run.plan.configs.count > 0)
        return command_plan(arena, options, &planning) &&
                       report_log_invalid(&planning.plan->findings) == 0
                   ? backup_source(planning.plan)
                   : NULL;
    if (!state_folder_ask(folders_held_state(arena, &options->run.folders), BACKUP_SOURCE_ROUTE,
                          &source, &err))
        log_error("%s; or name the config with -c", err.text);
    return source;
}

static void print_text(struct arena *arena, const char *path, struct etcd_snapshot snapshot,
                       json_t *keep)
{
    const char *file = NULL;
    json_t *reason = NULL;
    printf(
        "Saved %s: %s at revision %" PRId64 ", verified.\n"
        "It holds every Secret, but not the config or these keys. Keep a copy of them with it:\n",
        path, text_size(arena, snapshot.size_bytes), snapshot.revision);
    json_object_foreach(keep, file, reason)
        printf("  %s (%s)\n", file, json_string_value(reason));
}

static int run(struct arena *arena, const struct options *options)
{
    const char *path = options->operand;
    struct etcd_snapshot snapshot;
    struct error err;
    if (file_is_stream(path)) {
        log_error("%s: a backup is verified before it appears, so it needs a regular file", path);
        return STATUS_USAGE;
    }
    json_auto_t *source = find_source(arena, options);
    if (!source)
        return STATUS_FAILURE;
    signal(SIGPIPE, SIG_IGN);
    if (!backup_take(source, path, &snapshot, &err)) {
        log_error("no backup was made: %s%s", err.text,
                  json_at(source, "dial") && text_after(err.text, "etcd does not answer")
                      ? "; the embedded etcd only runs under `davit run`"
                      : "");
        return STATUS_FAILURE;
    }
    if (json_at(source, "omits"))
        log_warning("the backup lacks %s", json_text_at(source, "omits"));
    json_auto_t *report = json_pack("{s:o, s:I, s:I, s:O}", "file", json_printable(path), "bytes",
                                    (json_int_t)snapshot.size_bytes, "revision",
                                    (json_int_t)snapshot.revision, "keep", json_at(source, "keep"));
    if (options_want_json(options))
        fputs(json_to_pretty(arena, report), stdout);
    else
        print_text(arena, path, snapshot, json_at(source, "keep"));
    return STATUS_SUCCESS;
}

const struct command command_backup = {
    .name = "backup",
    .summary = "save a snapshot of etcd, while the cluster runs",
    .operand = "FILE",
    .takes = TAKES_CONFIG | TAKES_NO_CONFIG | TAKES_FOLDERS | TAKES_OUTPUT,
    .help =
        "Saves the etcd of the davit that holds the state folder, or with -c that of a config.\n"
        "FILE is private, and appears only once it is whole and verified. It is in etcd's own\n"
        "format. An existing FILE is replaced only if it is a backup too.\n"
        "\n"
        "Examples:\n"
        "  davit backup cluster.db --state-dir /var/lib/davit\n"
        "  davit backup cluster.db -c master-config.yaml\n",
    .run = run,
};
