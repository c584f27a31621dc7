#include "launcher/supervisor/revision.h"

#include "hooks/runner.h"
#include "launcher/prepare/file_checks.h"
#include "launcher/prepare/preflight.h"
#include "launcher/prepare/report.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdlib.h>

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

/* A broken disk of backups must not keep the cluster down. */
static void check_backup_folder(struct findings *findings, const char *folder)
{
    size_t first = findings->count;
    if (folder)
        file_check_writable(findings,
                            &(struct value){.text = folder, .origin = {.path = "--backup-dir"}});
    for (size_t i = first; i < findings->count && !findings_are_full(findings); i++)
        findings->items[i].fate = FATE_DROPPED;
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
        if (runner_needs_webhook(plan, &settings->hooks.skipped))
            revision->hooks.webhook_port = revision->webhook_port;
        revision->listeners =
            ports_list(plan, settings->status_address, revision->hooks.webhook_port);
        preflight_check(plan);
        check_backup_folder(&plan->findings, settings->backups.folder);
        data_check(plan, &settings->data, folders_held_state(plan->arena, &settings->folders),
                   settings->backups.folder);
        ports_check_distinct(&revision->listeners, &plan->findings);
        for (enum role role = 0; role < ROLE_SPARE; role++)
            prepare_child(revision, role, &settings->plan.binaries);
        if (settings->data.is_required)
            excuse_data_folder(plan);
    }
    struct hook_manifests read = hook_manifests_read(&settings->hooks, &plan->findings);
    hook_manifests_log_passed_over(&read);
    if (plan->config->readable)
        hook_manifests_check(&settings->hooks, &read, plan);
    revision->hooks.manifests = read.manifests;
    revision->hooks.apiservices = read.apiservices;
}

void revision_end_door_check(struct revision *revision, const char *failure)
{
    if (failure)
        findings_add(&revision->planning.plan->findings, FATE_INVALID, (struct origin){0}, "%s",
                     failure);
}

/* As the files are with no console, and with secrets that only have to be well-formed. */
bool revision_begin_door_check(struct revision *revision, struct haproxy_check_request *request)
{
    struct arena *arena = &revision->arena;
    const struct plan *plan = revision->plan;
    struct secrets secrets;
    struct error err;
    if (!plan->door.wanted || findings_count(&plan->findings, FATE_INVALID) > 0)
        return false;
    *request = (struct haproxy_check_request){.haproxy = revision->children[ROLE_HAPROXY].path,
                                              .base = revision->base};
    bool is_made =
        credentials_make_secrets(arena, &secrets, &err) &&
        credentials_make_door_secrets(arena, NULL, &secrets, &err) &&
        haproxy_files_make(arena, plan, &secrets, (struct door_facts){0}, &request->files, &err);
    if (!is_made)
        revision_end_door_check(revision, err.text);
    return is_made;
}

void revision_check_door(struct revision *revision)
{
    struct haproxy_check_request request;
    struct error err;
    if (revision_begin_door_check(revision, &request) && !haproxy_check_run(&request, &err))
        revision_end_door_check(revision, err.text);
}

bool revision_accept(struct revision *revision, const struct texts *without,
                     const struct revision *running, struct error *err)
{
    struct plan *plan = revision->planning.plan;
    struct listeners held = running ? running->listeners : (struct listeners){0};
    if (running && running->children[ROLE_APISERVER].is_proven)
        data_check_reload(plan);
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
    struct texts paths =
        type->list_read_once ? type->list_read_once(&arena, launch) : (struct texts){0};
    FOR_EACH(path, &paths) {
        const char *text = NULL;
        struct error err;
        if (file_is_regular(*path) && file_read_text(&arena, *path, &text, &err))
            digest_add(&child->digest, *path, text);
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
        if (child->path && !type->reloads_itself)
            digest_child(child, type, &launch);
    }
    hook_inputs_digest(&revision->hooks, &revision->own_digest);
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

void revision_release(struct revision **revision)
{
    struct revision *last = STEAL(*revision);
    if (!last || --last->references > 0)
        return;
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        runtime_remove(&last->children[role].folder);
        digest_clear(&last->children[role].digest);
    }
    digest_clear(&last->own_digest);
    planning_clear(&last->planning);
    arena_clear(&last->arena);
    free(last);
}
