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

/* The files that matter most come first, with their own reasons. */
static json_t *list_kept(const json_t *source, const struct inventory *inventory)
{
    json_t *keep = json_copy(json_at(source, "keep"));
    FOR_EACH(file, inventory)
        if (!json_object_get(keep, file->path))
            json_object_set_new(keep, file->path,
                                json_string(texts_has(&inventory->configs, file->name)
                                                ? "the config"
                                            : file->is_named ? "the config names it"
                                                             : "a part of the cluster's folder"));
    return keep;
}

static void print_text(struct arena *arena, const char *path, struct etcd_snapshot snapshot,
                       const struct inventory *archived, json_t *keep)
{
    const char *file = NULL;
    json_t *reason = NULL;
    printf("Saved %s: %s at revision %" PRId64 ", verified.\n", path,
           text_size(arena, snapshot.size_bytes), snapshot.revision);
    if (archived) {
        printf("It holds the config and the keys too, %zu files in all. Whoever has it owns the "
               "cluster, so keep it as safe as the keys.\n",
               archived->count);
        return;
    }
    puts("It holds every Secret, but none of these files. Keep a copy of them with it, or back up "
         "to a FILE.tar, which holds them all:");
    json_object_foreach(keep, file, reason)
        printf("  %s (%s)\n", file, json_string_value(reason));
}

static bool check_complete(const char *path, const json_t *source,
                           const struct inventory *inventory)
{
    bool lacks_data = json_at(source, "omits") && !json_is_true(json_at(source, "omitsOnlyEvents"));
    if (lacks_data)
        log_error("%s alone cannot bring the cluster back; keep a snapshot of each other etcd with "
                  "it, from `etcdctl snapshot save`",
                  path);
    if (inventory->failures.count > 0)
        log_error("%s alone cannot bring the cluster back; keep those files with it, or take it as "
                  "a user who may read them",
                  path);
    return !lacks_data && inventory->failures.count == 0;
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
    AUTO_INVENTORY struct inventory inventory = {0};
    const struct inventory *archived = text_ends(path, ".tar") ? &inventory : NULL;
    inventory_take(source, &inventory);
    if (archived && inventory.configs.count == 0) {
        log_error("the running davit is too old to say what its config is; name that with -c");
        return STATUS_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    if (!backup_take(source, archived, path, &snapshot, &err)) {
        log_error("no backup was made: %s%s", err.text,
                  json_at(source, "dial") && text_after(err.text, "etcd does not answer")
                      ? "; the embedded etcd only runs under `davit run`"
                      : "");
        return STATUS_FAILURE;
    }
    if (json_at(source, "omits"))
        log_warning("the backup lacks %s", json_text_at(source, "omits"));
    FOR_EACH(failure, &inventory.failures)
        log_warning("%s: %s", archived ? "the archive lacks a file" : "keep this file too",
                    *failure);
    json_auto_t *keep = archived ? json_object() : list_kept(source, &inventory);
    json_auto_t *report = json_pack(
        "{s:o, s:I, s:I, s:O, s:o, s:O?}", "file", json_printable(path), "bytes",
        (json_int_t)snapshot.size_bytes, "revision", (json_int_t)snapshot.revision, "keep", keep,
        "unread", json_from_texts(&inventory.failures), "omits", json_at(source, "omits"));
    if (options_want_json(options))
        fputs(json_to_pretty(arena, report), stdout);
    else
        print_text(arena, path, snapshot, archived, keep);
    return !archived || check_complete(path, source, &inventory) ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command command_backup = {
    .name = "backup",
    .group = GROUP_DATA,
    .summary = "save the cluster in one file, while it runs",
    .operand = "FILE",
    .takes = TAKES_CONFIG | TAKES_NO_CONFIG | TAKES_FOLDERS | TAKES_OUTPUT,
    .help =
        "Saves the etcd of the davit that holds the state folder, or with -c that of a config.\n"
        "A FILE that ends in .tar also holds the config and every key. Any other is a snapshot in\n"
        "etcd's own format. FILE is private, and appears only once it is whole and verified. An\n"
        "existing FILE is replaced only if it is a backup too.\n"
        "\n"
        "Examples:\n"
        "  davit backup cluster.tar --state-dir /var/lib/davit\n"
        "  davit backup cluster.db -c master-config.yaml\n",
    .run = run,
};
