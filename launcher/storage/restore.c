#include "launcher/storage/restore.h"

#include "launcher/storage/data_folder.h"
#include "launcher/storage/data_record.h"
#include "launcher/storage/encryption_keys.h"
#include "launcher/storage/encryption_rules.h"
#include "lib/base/clock.h"
#include "lib/base/document.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/kube/etcd_snapshot.h"
#include "lib/net/port.h"
#include "patches/etcd_version.h"
#include "patches/key_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past any revision that a client has seen since the backup, as Kubernetes advises. */
#define REVISION_BUMP "1000000000"

enum {
    TOOL_TIMEOUT_MS = 60 * 60 * 1000
};

bool restore_verify(const struct restore_request *request, struct error *err)
{
    const struct file_mapping *file = &request->snapshot;
    bool is_bare = etcd_snapshot_is_bare(file->bytes, file->length);
    if ((is_bare && request->settings.is_database_copy) ||
        etcd_snapshot_verify(file->bytes, file->length, err))
        return true;
    return error_set(
        err, "%s cannot be restored: %s%s", request->name, err->text,
        is_bare ? "; for such a copy, which may lack the last writes, add --database-copy" : "");
}

static const char *explain_lack(struct arena *arena, const char *config)
{
    struct documents documents = {0};
    struct error err;
    if (!config)
        return "the config has no encryption-provider-config";
    return document_read(arena, config, &documents, &err)
               ? arena_format(arena, "%s lacks it", config)
               : arena_format(arena, "the encryption config is of no use (%s)", err.text);
}

static bool check_content(const struct plan *plan, const struct restore_request *request,
                          struct restore_result *result, struct error *err)
{
    const char *root = key_layout_root(plan->arena, plan_text(plan, "etcd-prefix"));
    const char *config = plan_text(plan, "encryption-provider-config");
    const char *text = NULL;
    struct database_survey survey;
    if (config)
        (void)file_read_text(plan->arena, config, &text, err);
    json_auto_t *rules = encryption_rules_read(text, capabilities_minor_version(plan->binary));
    if (!encryption_keys_survey(plan->arena, request->snapshot, root, rules, &survey, err))
        return false;
    if (!survey.has_cluster)
        return error_set(err,
                         "it holds no Kubernetes cluster under %s/, which is this config's prefix "
                         "in etcd",
                         root);
    result->missing_keys = survey.missing_keys;
    return !result->missing_keys || request->settings.allows_missing_keys ||
           error_set(err,
                     "it needs %s, and %s; add that, as in the copy that was kept with the backup, "
                     "restore an archive --into a new folder, or "
                     "restore anyway with --allow-missing-keys",
                     result->missing_keys, explain_lack(plan->arena, config));
}

/* For an etcd that holds no lock of davit's: one run by hand, or one whose folder was removed. */
static bool check_unused(const struct plan *plan, const char *folder, struct error *err)
{
    AUTO_CLOSE int database =
        open(path_resolve(plan->arena, folder, DATA_DATABASE), O_RDONLY | O_CLOEXEC);
    if (database >= 0 && flock(database, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(err, "etcd is running on %s; stop davit first", folder);
    return port_check_free(plan->etcd.clients.bound, false, err) || errno != EADDRINUSE ||
           error_set(err, "something is running on etcd's port %d; stop davit first",
                     plan->etcd.clients.bound.port);
}

static bool run_tool(struct arena *arena, const char *tool, struct texts arguments,
                     struct buffer *output, struct error *err)
{
    struct texts hidden = texts_split(arena, "ETCDCTL_ ETCDUTL_", " ");
    struct command_line command = {.program = tool,
                                   .arguments = arguments,
                                   .environment = process_environment(arena, &hidden)};
    int status = 0;
    texts_add(arena, &command.environment, "ETCDCTL_API=3");
    if (!process_capture(&command, TOOL_TIMEOUT_MS, output, &status, err))
        return false;
    struct texts lines = texts_split(arena, buffer_text(output), "\n");
    const char *verdict = strstr(buffer_text(output), "Error: ");
    verdict = verdict ? verdict : lines.count > 0 ? lines.items[lines.count - 1] : "";
    return status == 0 ||
           error_set(err, "%s %s: %.*s", tool, arena_take(arena, process_describe_end(status)),
                     (int)strcspn(verdict, "\n"), verdict);
}

static bool check_tool(const struct plan *plan, const char *tool, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    if (!run_tool(plan->arena, tool, texts_of(plan->arena, "version"), &output, err))
        return false;
    const char *found = text_after(strstr(buffer_text(&output), "tl version: "), "tl version: ");
    if (!found)
        return error_set(err, "%s does not tell its version; is it etcdutl or etcdctl?", tool);
    const char *version = arena_slice(plan->arena, found, strcspn(found, "\n"));
    return etcd_version_suits_tool(plan->etcd.version, version) ||
           error_set(err,
                     "%s is version %s, and makes data that etcd %s may not start on; name that "
                     "etcd's own tool with --etcdutl",
                     tool, version, plan->etcd.version);
}

/* etcd's tool takes only a whole file. */
static bool write_snapshot(const struct file_mapping *snapshot, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return (fd >= 0 && file_write_all(fd, snapshot->bytes, snapshot->length)) ||
           error_system(err, "write %s", path);
}

static bool build(const struct plan *plan, const struct restore_request *request,
                  const char *target, struct restore_result *result, struct error *err)
{
    static const char *const shared[] = {"name", "initial-cluster", "initial-advertise-peer-urls"};
    struct arena *arena = plan->arena;
    AUTO_BUFFER struct buffer help = {0};
    AUTO_BUFFER struct buffer output = {0};
    const char *tool = request->tool;
    const char *backup = request->path ? request->path : arena_format(arena, "%s.db", target);
    if (!file_remove_tree(target, err) ||
        (!request->path && !write_snapshot(&request->snapshot, backup, err)) ||
        !run_tool(arena, tool, texts_split(arena, "snapshot restore --help", " "), &help, err))
        return false;
    struct texts arguments = texts_split(arena, "snapshot restore", " ");
    texts_add(arena, &arguments, path_absolute(arena, backup));
    if (etcd_snapshot_is_bare(request->snapshot.bytes, request->snapshot.length))
        texts_add(arena, &arguments, "--skip-hash-check");
    texts_add(arena, &arguments, arena_format(arena, "--data-dir=%s", target));
    /* It gives the cluster a new id, by which a client can tell. */
    texts_add(arena, &arguments,
              arena_format(arena, "--initial-cluster-token=davit-%" PRId64, clock_wall_ms()));
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        texts_add(
            arena, &arguments,
            arena_format(arena, "--%s=%s", shared[i], plan_etcd_value(plan, shared[i])->text));
    result->is_revision_raised = strstr(buffer_text(&help), "--bump-revision");
    if (result->is_revision_raised) {
        texts_add(arena, &arguments, "--bump-revision=" REVISION_BUMP);
        texts_add(arena, &arguments, "--mark-compacted");
    }
    return run_tool(arena, tool, arguments, &output, err) &&
           (file_is_folder(path_resolve(arena, target, DATA_MEMBER)) ||
            error_set(err, "%s has made no data; is it etcdutl or etcdctl?", tool)) &&
           data_record_adopt(plan, path_resolve(arena, target, DATA_MEMBER), request->served, err);
}

static bool move(const char *from, const char *to, struct error *err)
{
    return (rename(from, to) == 0 || error_system(err, "move %s to %s", from, to)) &&
           file_sync_entry(to, err);
}

/* Between the two moves there is no data, and the folder DATA_RESTORING keeps davit from starting.
 */
static bool swap(struct arena *arena, const char *folder, const char *built,
                 struct restore_result *result, struct error *err)
{
    const char *member = path_resolve(arena, folder, DATA_MEMBER);
    AUTO_CLOSE int fd = open(built, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) != 0)
        return error_system(err, "write %s", built);
    if (file_is_folder(member)) {
        char date[32];
        strftime(date, sizeof date, "%Y%m%dT%H%M%SZ",
                 gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
        char *aside = arena_format(arena, "%s/before-restore-%s-XXXXXX", folder, date);
        if (!mkdtemp(aside))
            return error_system(err, "write %s", folder);
        bool is_moved = move(member, path_resolve(arena, aside, DATA_MEMBER), err);
        /* It may have moved, and only the sync have failed. */
        if (is_moved || !file_is_folder(member))
            result->old_data = aside;
        if (!is_moved)
            return false;
    }
    return move(path_resolve(arena, built, DATA_MEMBER), member, err);
}

/* root often restores for a service that runs as another user. */
static bool give_to(const struct stat *owner, const char *path, struct error *err)
{
    return geteuid() != 0 || file_give_tree(path, owner->st_uid, owner->st_gid, err);
}

bool restore_run(const struct plan *plan, const struct restore_request *request,
                 struct restore_result *result, struct error *err)
{
    struct arena *arena = plan->arena;
    const char *folder = path_absolute(arena, data_folder_of(plan));
    const char *staging = path_resolve(arena, folder, DATA_RESTORING);
    const char *built = path_resolve(arena, staging, "new");
    bool is_new = !file_is_folder(folder);
    bool was_cut_off = file_is_folder(staging);
    AUTO_CLOSE int lock = -1;
    struct stat owner = {0};
    struct error ignored;
    const char *member = path_resolve(arena, folder, DATA_MEMBER);
    if (lstat(member, &owner) == 0 && S_ISLNK(owner.st_mode))
        return error_set(err, "%s is a link; make storageDirectory the folder that it leads into",
                         member);
    stat(file_nearest(arena, member), &owner);
    if (text_is_set(getenv("ETCD_WAL_DIR")))
        return error_set(err, "ETCD_WAL_DIR keeps a part of the data elsewhere; restore with %s",
                         request->tool);
    if (!check_content(plan, request, result, err))
        return error_prefix(err, "%s cannot be restored", request->name);
    if (!check_tool(plan, request->tool, err) || !check_unused(plan, folder, err) ||
        !data_folder_lock(folder, &lock, err) || (is_new && !give_to(&owner, folder, err)) ||
        !file_make_folders(staging, 0700, err))
        return false;
    if (!build(plan, request, built, result, err) || !give_to(&owner, staging, err)) {
        (void)file_remove_tree(was_cut_off ? built : staging, &ignored);
        return false;
    }
    bool is_swapped = swap(arena, folder, built, result, err);
    if (is_swapped && file_remove_tree(staging, err))
        return true;
    return error_set(
        err, "%s; %s%s", err->text,
        is_swapped ? "the new data is in place, so remove that folder yourself"
                   : "run `davit restore` again",
        result->old_data ? arena_format(arena, "; the old data is in %s", result->old_data) : "");
}
