#include "launcher/supervisor/revision.h"

#include "admission/plugins/table.h"
#include "hooks/runner.h"
#include "launcher/front_door/haproxy_files.h"
#include "launcher/init/change_set.h"
#include "launcher/init/scaffold.h"
#include "launcher/prepare/preflight.h"
#include "launcher/prepare/report.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "lib/base/yaml_scalars.h"
#include "patches/etcd_version.h"

#include <stdlib.h>
#include <string.h>

struct revision *revision_new(void)
{
    return revision_retain(memory_alloc(sizeof(struct revision)));
}

static void prepare_child(struct revision *revision, enum role role,
                          const struct binary_settings *binaries)
{
    struct revision_child *child = &revision->children[role];
    child->path = child_type_of(role)->prepare(child_type_of(role), &revision->planning, binaries);
    if (!child->path)
        return;
    char *file = realpath(child->path, NULL);
    child->file = file ? arena_take(&revision->arena, file) : child->path;
    child->stamp = file_content_stamp(&revision->arena, child->path);
}

/* Both `davit init` and OpenShift's installer leave one beside the config. */
static const char *find_kubeconfig(struct arena *arena, const struct plan *plan)
{
    const char *path = path_absolute(
        arena, path_resolve(arena, path_folder(arena, plan->config->name), SCAFFOLD_KUBECONFIG));
    return file_is_regular(path) ? path : NULL;
}

/* `run` goes on, as the files may well work, and are checked like any others. */
static void check_journal(struct plan *plan)
{
    struct arena *arena = plan->arena;
    const char *folder = path_folder(arena, path_absolute(arena, plan->config->name));
    if (file_is_regular(path_resolve(arena, folder, CHANGE_SET_JOURNAL)))
        findings_add(&plan->findings, plan->refuses_expired ? FATE_INVALID : FATE_DROPPED,
                     (struct origin){0},
                     "a `davit init --renew` or `--rotate-authorities` in %s was cut off; run that "
                     "command again",
                     folder);
}

/* A broken disk of backups must not keep the cluster down. */
static void check_data(struct revision *revision, const struct run_settings *settings)
{
    struct plan *plan = revision->planning.plan;
    const char *state_folder = folders_held_state(plan->arena, &settings->folders);
    const struct backup_settings *backups = &settings->backups;
    if (!revision->is_reload)
        revision->backups = backup_schedule_survey(&revision->arena, backups, plan, state_folder);
    if (revision->backups.problem)
        findings_add(&plan->findings, FATE_DROPPED, (struct origin){.path = "--backup-dir"}, "%s",
                     revision->backups.problem);
    data_check(plan, &settings->data, state_folder, &revision->backups);
}

/* Whoever requires data expects it on a volume, and that may not be mounted yet. */
static void excuse_data_folder(struct plan *plan)
{
    FOR_EACH(finding, &plan->findings)
        if (text_equal(finding->origin.path, "etcdConfig.storageDirectory"))
            finding->may_pass = true;
}

void revision_inspect(struct revision *revision, const struct run_settings *settings)
{
    struct plan *plan = revision->planning.plan;
    revision->plan = revision->hooks.plan = plan;
    revision->base = folders_runtime(&revision->arena, &settings->folders);
    if (plan->config->readable) {
        revision->webhook_port =
            settings->webhook_port ? settings->webhook_port : plan_serving_address(plan).port + 1;
        revision->hooks.given_port = revision->webhook_port;
        if (runner_needs_webhook(plan, &settings->hooks.skipped))
            revision->hooks.webhook_port = revision->webhook_port;
        revision->listeners =
            ports_list(plan, settings->status_address, revision->hooks.webhook_port);
        check_journal(plan);
        preflight_check(plan);
        revision->kubeconfig = find_kubeconfig(&revision->arena, plan);
        check_data(revision, settings);
        ports_check_distinct(&revision->listeners, &plan->findings);
        for (enum role role = 0; role < ROLE_SPARE; role++)
            prepare_child(revision, role, &settings->plan.binaries);
        if (settings->data.is_required)
            excuse_data_folder(plan);
    }
    struct hook_manifests read = hook_manifests_read(&settings->hooks, &plan->findings);
    hook_manifests_log_passed_over(&read);
    if (plan->config->readable)
        hook_manifests_check(&settings->hooks, plan);
    revision->hooks.manifests = read.manifests;
    revision->hooks.apiservices = read.apiservices;
}

/* As the files are with no console, and with secrets that only have to be well-formed. */
void revision_check_door(struct revision *revision)
{
    AUTO_ARENA struct arena arena = {0};
    struct plan *plan = revision->planning.plan;
    struct runtime_base base = revision->check_base.path ? revision->check_base : revision->base;
    struct secrets secrets;
    struct haproxy_files files;
    struct error err;
    if (!plan->door.wanted || findings_count(&plan->findings, FATE_INVALID) > 0)
        return;
    if (!credentials_make_secrets(&arena, &secrets, &err) ||
        !credentials_make_door_secrets(&arena, NULL, &secrets, &err) ||
        !haproxy_files_make(&arena, plan, &secrets, (struct door_facts){0}, &files, &err) ||
        !haproxy_files_check(&files, revision->children[ROLE_HAPROXY].path, base, &err))
        findings_add(&plan->findings, FATE_INVALID, (struct origin){0}, "%s", err.text);
}

bool revision_accept(struct revision *revision, const struct texts *without,
                     const struct revision *running, struct error *err)
{
    struct plan *plan = revision->planning.plan;
    struct listeners held = running ? running->listeners : (struct listeners){0};
    size_t lasting = plan->findings.count;
    if (findings_count(&plan->findings, FATE_INVALID) == 0)
        ports_check_free(&revision->listeners, &held, &plan->findings);
    for (size_t i = lasting; i < plan->findings.count; i++)
        plan->findings.items[i].may_pass = true;
    return report_log(&plan->findings, without, true).errors == 0 ||
           error_set(err, "%s", report_first_error(&plan->findings, without));
}

struct child_launch revision_launch(const struct revision *revision, enum role role)
{
    const char *folder = revision->children[role].folder.path;
    return (struct child_launch){.type = child_type_of(role),
                                 .plan = revision->plan,
                                 .secrets = revision->secrets,
                                 .webhook_port = revision->webhook_port,
                                 .folder = folder ? folder : RUNTIME_PLACEHOLDER};
}

struct front_door_inputs revision_door_inputs(const struct revision *revision)
{
    return (struct front_door_inputs){revision->plan, revision->children[ROLE_HAPROXY].path,
                                      revision->base, &revision->children[ROLE_APISERVER].folder};
}

/* It is taken from what the process would really get, so nothing can be left out of it. */
static void digest_child(struct revision_child *child, const struct child_type *type,
                         const struct child_launch *launch)
{
    AUTO_ARENA struct arena arena = {0};
    struct command_line command = {0};
    type->make_command(&arena, launch, &command);
    digest_add(&child->digest, "the binary", child->stamp);
    FOR_EACH(argument, &command.arguments)
        digest_add_argument(&child->digest, *argument);
    FOR_EACH(variable, &command.environment)
        digest_add(&child->digest, "the environment", *variable);
    FOR_EACH(file, &child->files)
        if (!text_equal(file->name, type->live_file))
            digest_add(&child->digest, file->name, file->text);
    FOR_EACH(file, &child->read_once)
        digest_add(&child->digest, file->name, file->text);
}

static void read_once(struct arena *arena, struct revision_child *child,
                      const struct child_launch *launch)
{
    const struct child_type *type = launch->type;
    struct texts paths =
        type->list_read_once ? type->list_read_once(arena, launch) : (struct texts){0};
    FOR_EACH(path, &paths) {
        const char *text = NULL;
        struct error err;
        if (file_is_regular(*path) && file_read_text(arena, *path, &text, &err))
            LIST_APPEND(arena, &child->read_once, {*path, text});
    }
}

bool revision_compose(struct revision *revision, const struct secrets *secrets, struct error *err)
{
    revision->secrets = secrets;
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        struct revision_child *child = &revision->children[role];
        const struct child_type *type = child_type_of(role);
        struct child_launch launch = revision_launch(revision, role);
        if (child->path && type->make_files && !type->make_files(&launch, &child->files, err))
            return false;
        if (!child->path || type->reloads_itself)
            continue;
        read_once(&revision->arena, child, &launch);
        digest_child(child, type, &launch);
    }
    runner_digest_inputs(&revision->hooks, &revision->own_digest);
    credentials_digest(revision->plan, &revision->own_digest);
    if (revision->plan->door.wanted)
        front_door_digest(revision->plan, &revision->own_digest);
    return true;
}

static bool install_child(struct revision *revision, enum role role, struct error *err)
{
    struct revision_child *child = &revision->children[role];
    const struct child_type *type = child_type_of(role);
    if (child->files.count == 0 || child->folder.path)
        return true;
    if (!runtime_create(revision->base, &child->folder, err))
        return false;
    struct child_launch launch = revision_launch(revision, role);
    FOR_EACH(file, &child->files) {
        const char *text = type->fill_file ? type->fill_file(&launch, file) : file->text;
        if (!runtime_write(&child->folder, file->name, text, err)) {
            runtime_remove(&child->folder);
            return false;
        }
    }
    return true;
}

bool revision_install(struct revision *revision, unsigned roles, struct error *err)
{
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (roles & ROLE_BIT(role) && !install_child(revision, role, err))
            return false;
    return true;
}

void revision_carry_over(struct revision *old, struct revision *new, unsigned roles)
{
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        if (!(roles & ROLE_BIT(role)))
            continue;
        runtime_remove(&new->children[role].folder);
        new->children[role].folder = old->children[role].folder;
        old->children[role].folder = (struct runtime){0};
        new->children[role].is_proven = old->children[role].is_proven;
    }
}

const char *revision_read_once(const struct revision *revision, enum role role, const char *path)
{
    FOR_EACH(file, &revision->children[role].read_once)
        if (text_equal(file->name, path))
            return file->text;
    return NULL;
}

static const char *name_copy(struct arena *arena, size_t index)
{
    return arena_format(arena, "last-good-%zu", index);
}

struct original {
    struct arena *arena;
    const char *folder;
};

static const char *resolve_path(const char *key, const char *value, void *context)
{
    const struct original *original = context;
    bool is_path = text_equal(key, "certificate-authority") ||
                   text_equal(key, "client-certificate") || text_equal(key, "client-key") ||
                   text_equal(key, "tokenFile");
    return is_path && *value ? path_resolve(original->arena, original->folder, value) : NULL;
}

/* A kubeconfig's paths start at its own folder, which the copy is not in. */
static const char *make_copy(struct arena *arena, const struct plan_file *file)
{
    AUTO_BUFFER struct buffer copy = {0};
    struct original original = {arena, path_folder(arena, path_absolute(arena, file->name))};
    return yaml_scalars_visit(file->text, strlen(file->text), resolve_path, &original, &copy)
               ? buffer_finish(arena, &copy)
               : file->text;
}

static bool copy_changed(struct revision *good, const struct revision *failed, enum role role,
                         struct error *err)
{
    struct revision_child *child = &good->children[role];
    FOR_EACH(file, &child->read_once) {
        if (text_equal(file->text, revision_read_once(failed, role, file->name)) ||
            texts_has(&child->replaced, file->name))
            continue;
        if ((!child->folder.path && !runtime_create(good->base, &child->folder, err)) ||
            !runtime_write(&child->folder, name_copy(&good->arena, child->replaced.count),
                           make_copy(&good->arena, file), err))
            return false;
        texts_add(&good->arena, &child->replaced, file->name);
    }
    return true;
}

/* etcd converts its data as it starts, and the older one then refuses it. */
static void keep_newer_etcd(struct revision *good, const struct revision *failed)
{
    struct arena *arena = &good->arena;
    struct revision_child *child = &good->children[ROLE_ETCD];
    const struct revision_child *newer = &failed->children[ROLE_ETCD];
    const char *version = failed->plan->etcd.version;
    if (!child->path || !newer->is_proven ||
        etcd_version_minor(version) <= etcd_version_minor(good->plan->etcd.version))
        return;
    log_warning("keeping etcd %s, as it has upgraded the data", version);
    child->path = arena_copy(arena, newer->path);
    child->file = arena_copy(arena, newer->file);
    child->stamp = arena_copy(arena, newer->stamp);
    good->planning.plan->etcd.version = arena_copy(arena, version);
    struct child_launch launch = revision_launch(good, ROLE_ETCD);
    digest_clear(&child->digest);
    digest_child(child, launch.type, &launch);
}

bool revision_prepare_return(struct revision *good, const struct revision *failed,
                             struct error *err)
{
    keep_newer_etcd(good, failed);
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (!copy_changed(good, failed, role, err))
            return false;
    return true;
}

void revision_make_command(struct arena *arena, const struct revision *revision, enum role role,
                           const struct child_launch *launch, struct command_line *command)
{
    const struct revision_child *child = &revision->children[role];
    launch->type->make_command(arena, launch, command);
    FOR_EACH(argument, &command->arguments) {
        int length = (int)strcspn(*argument, "=");
        for (size_t i = 0; i < child->replaced.count; i++)
            if (text_equal(text_after(*argument + length, "="), child->replaced.items[i]))
                *argument = arena_format(arena, "%.*s=%s/%s", length, *argument, child->folder.path,
                                         name_copy(arena, i));
    }
}

static struct texts compare_child(struct arena *arena, const struct revision *old,
                                  const struct revision *new, enum role role)
{
    return digest_compare(arena, &old->children[role].digest, &new->children[role].digest);
}

/* A server must not outlive the storage that its caches were filled from. */
unsigned revision_find_outdated(const struct revision *old, const struct revision *new)
{
    AUTO_ARENA struct arena arena = {0};
    unsigned roles = 0;
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (compare_child(&arena, old, new, role).count > 0 || child_type_of(role)->needs & roles)
            roles |= ROLE_BIT(role);
    return roles;
}

/* Either plan may be NULL, for a child that does not run. */
static void log_version(const struct plan *old, const struct plan *new)
{
    if (old && new &&
        !text_equal(capabilities_version(old->binary), capabilities_version(new->binary)))
        log_info("reload: %s: version %s -> %s", new->program, capabilities_version(old->binary),
                 capabilities_version(new->binary));
}

static size_t log_each(const char *subject, struct texts changes)
{
    FOR_EACH(change, &changes)
        log_info("reload: %s: %s", subject, *change);
    return changes.count;
}

static void log_restrictions(const struct plan *old, const struct plan *new)
{
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        if (old->guards->is_on[id] && !new->guards->is_on[id])
            log_warning("reload: turning guard %s off (%s)", guard_of(id)->name,
                        new->guards->entries[id].why);
        else if (!old->guards->is_on[id] && new->guards->is_on[id])
            log_info("reload: turning guard %s on", guard_of(id)->name);
    if (old->enforces_quota && !new->enforces_quota)
        log_warning("reload: turning cluster quota off");
}

bool revision_log_changes(const struct revision *old, const struct revision *new)
{
    AUTO_ARENA struct arena arena = {0};
    log_restrictions(old->plan, new->plan);
    log_version(old->plan, new->plan);
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        log_version(old->plan->companions[kind], new->plan->companions[kind]);
    for (enum role role = 0; role < ROLE_SPARE; role++)
        log_each(child_type_of(role)->name, compare_child(&arena, old, new, role));
    return log_each("hooks", digest_compare(&arena, &old->own_digest, &new->own_digest)) > 0;
}

bool revision_is_proven(const struct revision *revision)
{
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (revision->children[role].path && !revision->children[role].is_proven)
            return false;
    return true;
}

struct revision *revision_retain(struct revision *revision)
{
    if (revision)
        revision->references++;
    return revision;
}

static void free_memory(void *owner)
{
    struct revision *revision = owner;
    for (enum role role = 0; role < ROLE_SPARE; role++)
        digest_clear(&revision->children[role].digest);
    digest_clear(&revision->own_digest);
    planning_clear(&revision->planning);
    arena_clear(&revision->arena);
    free(revision);
}

void revision_release(struct revision **revision)
{
    struct revision *last = STEAL(*revision);
    if (!last || --last->references > 0)
        return;
    for (enum role role = 0; role < ROLE_SPARE; role++)
        runtime_remove(&last->children[role].folder);
    worker_retire(last->plan, free_memory, last);
}
