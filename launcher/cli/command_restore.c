#include "launcher/cli/commands.h"
#include "launcher/prepare/report.h"
#include "launcher/storage/data_folder.h"
#include "launcher/storage/restore.h"
#include "launcher/storage/unpacking.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <stdio.h>

static void print_result(const struct plan *plan, const struct restore_request *request,
                         const struct restore_result *result)
{
    printf("Restored %s into %s.\n", request->name, data_folder_of(plan));
    if (result->old_data)
        printf("The old data is in %s; remove that when all is well.\n", result->old_data);
    if (result->is_revision_raised)
        puts("The revision was raised, so clients will notice and read everything again.");
    else
        printf("%s cannot raise the revision, so restart every client that keeps a cache, such as "
               "kubelets, controllers and operators.\n",
               request->tool);
    if (etcd_snapshot_is_bare(request->snapshot.bytes, request->snapshot.length))
        log_warning(
            "a copy of the database lacks the writes that were only in etcd's log when it was "
            "made, and has no checksum; check that your latest changes are there");
    if (result->missing_keys)
        log_warning("kube-apiserver cannot get ready until its encryption config has %s",
                    result->missing_keys);
}

/* `folder` is the one that the data must be in, or NULL. */
static bool restore_data(struct arena *arena, const struct options *options, const char *folder,
                         struct restore_request *request, struct restore_result *result)
{
    AUTO_PLANNING struct planning planning = {0};
    struct error err;
    if (!command_plan(arena, options, &planning) ||
        report_log_invalid(&planning.plan->findings) > 0)
        return false;
    const struct plan *plan = planning.plan;
    const char *data = data_folder_of(plan);
    if (!data)
        error_write(&err,
                    "%s has no etcdConfig, so its etcd is not davit's; restore each member with "
                    "`etcdutl snapshot restore`, and then restart davit",
                    plan->config->name);
    else if (folder && !text_equal(path_absolute(arena, data), folder))
        error_write(&err, "%s cannot be restored here: its config keeps etcd's data in %s",
                    request->name, data);
    else if (binaries_find_etcd_tool(arena, &options->run.plan.binaries, &request->tool, &err) &&
             restore_run(plan, request, result, &err)) {
        print_result(plan, request, result);
        return true;
    }
    log_error("%s", err.text);
    return false;
}

static int check_restored(struct arena *arena, const struct options *options,
                          const struct restore_request *request,
                          const struct restore_result *result)
{
    const char *server = json_text_at(request->served, "server");
    struct texts words = texts_of(arena, "davit run");
    FOR_EACH(config, &options->run.plan.configs)
        texts_add(arena, &words, arena_format(arena, "-c %s", text_shell_quote(arena, *config)));
    fflush(stdout);
    if (!command_check_passes(options, NULL)) {
        log_error("the data is restored, but davit cannot start until `davit check` passes");
        return STATUS_FAILURE;
    }
    if (!result->missing_keys)
        printf(
            "You can start davit now, with the kube-apiserver that the backup came from%s%s, and "
            "your usual options:\n  %s\n",
            *server ? ", " : "", arena_take(arena, text_printable(server)),
            texts_join(arena, &words, " "));
    return STATUS_SUCCESS;
}

/* Even what davit learns about the binaries is kept inside the folder, and only for now. */
static int restore_into(struct arena *arena, const struct options *given,
                        const struct archive_content *content, struct restore_request *request)
{
    AUTO_UNPACKING struct unpacking unpacking = {0};
    struct options options = *given;
    struct restore_result result = {0};
    struct error err;
    const char *folder = path_absolute(arena, given->into);
    const char *data = content->inventory.data;
    if (!unpacking_run(content, folder, &unpacking, &err))
        return command_fail(&err);
    FOR_EACH(name, &content->inventory.configs)
        texts_add(arena, &options.run.plan.configs, path_resolve(arena, folder, *name));
    if (!data) {
        unpacking.is_kept = true;
        printf("Wrote the config and its keys into %s. Its etcd is not davit's, so restore each "
               "member from " ARCHIVE_SNAPSHOT " there, with `etcdutl snapshot restore`.\n",
               folder);
        return STATUS_SUCCESS;
    }
    options.run.folders.cache = path_resolve(arena, folder, ".davit-cache");
    unpacking.is_kept =
        restore_data(arena, &options, path_resolve(arena, folder, data), request, &result);
    int status =
        unpacking.is_kept ? check_restored(arena, &options, request, &result) : STATUS_FAILURE;
    (void)file_remove_tree(options.run.folders.cache, &err);
    return status;
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_MAPPING struct file_mapping file = {0};
    AUTO_ARCHIVE struct archive_content content = {0};
    struct restore_result result = {0};
    struct error err;
    if (!options->into == (options->run.plan.configs.count == 0)) {
        log_error("restore needs either -c FILE, to restore that config's data, or --into DIR, to "
                  "make a new folder from an archive");
        return STATUS_USAGE;
    }
    if (!file_map(options->operand, &file, &err)) {
        log_error("%s; name a file that `davit backup` wrote", err.text);
        return STATUS_FAILURE;
    }
    struct restore_request request = {options->restore, options->operand, file,
                                      .path = options->operand};
    if (archive_is_tar(file.bytes, file.length)) {
        if (!archive_read(file.bytes, file.length, &content, &err)) {
            log_error("%s cannot be restored: %s", options->operand, err.text);
            return STATUS_FAILURE;
        }
        request = (struct restore_request){.settings.allows_missing_keys =
                                               options->restore.allows_missing_keys,
                                           .name = options->operand,
                                           .snapshot = content.snapshot,
                                           .served = content.served};
    } else if (options->into) {
        log_error(
            "%s is no archive, so it has no config; unpack it if it is compressed, or restore "
            "a snapshot with -c FILE",
            options->operand);
        return STATUS_FAILURE;
    }
    if (!restore_verify(&request, &err))
        return command_fail(&err);
    if (options->into)
        return restore_into(arena, options, &content, &request);
    return restore_data(arena, options, NULL, &request, &result)
               ? check_restored(arena, options, &request, &result)
               : STATUS_FAILURE;
}

const struct command command_restore = {
    .name = "restore",
    .group = GROUP_DATA,
    .summary = "bring a cluster back from a backup",
    .operand = "FILE",
    .takes = TAKES_CONFIG | TAKES_NO_CONFIG | TAKES_FOLDERS | TAKES_RESTORE | TAKES_DOOR,
    .help =
        "With --into, makes a new folder from an archive, with the config, the keys and the data.\n"
        "With -c, replaces the data of that config's embedded etcd, and keeps the old data\n"
        "inside the data folder; davit must be stopped. Checks FILE before it changes anything.\n"
        "\n"
        "Examples:\n"
        "  davit restore cluster.tar --into /srv/cluster\n"
        "  davit restore cluster.db -c master-config.yaml\n",
    .run = run,
};
