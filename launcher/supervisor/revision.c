#include "launcher/supervisor/revision.h"

#include "admission/config/admission.h"
#include "admission/config/webhook.h"
#include "hooks/runner.h"
#include "launcher/front_door/haproxy_files.h"
#include "launcher/prepare/binaries.h"
#include "launcher/prepare/ports.h"
#include "launcher/prepare/preflight.h"
#include "launcher/prepare/preflight_etcd.h"
#include "launcher/prepare/report.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "patches/front_door/plan.h"

#include <stdlib.h>

struct revision *revision_new(void)
{
    return memory_alloc(sizeof(struct revision));
}

static void note_program(struct revision *revision, enum role role, const char *path)
{
    if (!path)
        return;
    char *file = realpath(path, NULL);
    revision->programs[role].path = path;
    revision->programs[role].file = file ? arena_take(&revision->arena, file) : path;
    revision->programs[role].stamp = file_content_stamp(&revision->arena, path);
}

/* With secrets of no worth, which only have to be well-formed. */
static void check_door(struct revision *revision, const struct run_settings *settings)
{
    struct plan *plan = revision->planning.plan;
    struct arena *arena = &revision->arena;
    const char *haproxy = NULL;
    struct secrets secrets;
    struct error err;
    if (findings_count(&plan->findings, FATE_INVALID) == 0 &&
        (!binaries_find_haproxy(arena, &settings->plan.binaries, &haproxy, &err) ||
         !credentials_make_secrets(arena, &secrets, &err) ||
         !credentials_make_door_secrets(arena, NULL, &secrets, &err) ||
         !haproxy_files_try(plan, &secrets, haproxy, folders_runtime(arena, &settings->folders),
                            &err)))
        findings_add(&plan->findings, FATE_INVALID, (struct origin){0}, "%s", err.text);
    note_program(revision, ROLE_DOOR, haproxy);
}

void revision_inspect(struct revision *revision, const struct run_settings *settings)
{
    struct plan *plan = revision->planning.plan;
    revision->plan = plan;
    if (plan->config->readable) {
        bool serves_webhook = runner_needs_webhook(plan, &settings->hooks.skipped);
        revision->webhook_port =
            settings->webhook_port ? settings->webhook_port : plan_serving_address(plan).port + 1;
        revision->listeners =
            ports_list(plan, settings->status_address, serves_webhook ? revision->webhook_port : 0);
        preflight_check(plan);
        ports_check_distinct(&revision->listeners, &plan->findings);
        note_program(revision, ROLE_APISERVER, revision->planning.apiserver);
    }
    if (plan->door.wanted)
        check_door(revision, settings);
    if (plan->etcd.wanted)
        note_program(revision, ROLE_ETCD, preflight_check_etcd(plan, &settings->plan.binaries));
    revision->hooks = hook_manifests_read(&settings->hooks, &plan->findings);
}

bool revision_check(struct revision *revision, const struct run_settings *settings,
                    const struct revision *running, struct error *err)
{
    struct plan *plan = revision->planning.plan;
    if (running && running->programs[ROLE_APISERVER].is_proven)
        preflight_check_data_move(plan, running->plan);
    if (findings_count(&plan->findings, FATE_INVALID) == 0)
        ports_check_free(&revision->listeners,
                         running ? &running->listeners : &(struct listeners){0}, &plan->findings);
    return report_log(&plan->findings, &settings->plan.without, true).errors == 0 ||
           error_set(err, "%s", report_first_error(&plan->findings, &settings->plan.without));
}

bool revision_compose(struct revision *revision, const struct secrets *secrets, struct error *err)
{
    const struct plan *plan = revision->plan;
    struct arena *arena = &revision->arena;
    FOR_EACH(file, &plan->files)
        LIST_APPEND(arena, &revision->files, *file);
    if (!credentials_add_files(plan, secrets, &revision->files, err))
        return false;
    const char *authorities = NULL;
    if (plan->door.wanted &&
        !haproxy_files_make_authorities(arena, plan, secrets, &authorities, err))
        return false;
    if (authorities)
        LIST_APPEND(arena, &revision->files, {DOOR_AUTHORITIES, authorities});
    if (!plan->enforces_quota)
        return true;
    const char *kubeconfig = NULL;
    if (!webhook_make_kubeconfig(plan, revision->webhook_port, &secrets->webhook_client,
                                 &kubeconfig, err))
        return false;
    LIST_APPEND(arena, &revision->files, {WEBHOOK_KUBECONFIG, kubeconfig});
    return true;
}

bool revision_install(struct revision *revision, const struct run_settings *settings,
                      struct error *err)
{
    struct arena *arena = &revision->arena;
    struct runtime *runtime = &revision->runtime;
    if (!runtime_create(folders_runtime(arena, &settings->folders), runtime, err))
        return false;
    FOR_EACH(file, &revision->files) {
        const char *text = revision->plan->enforces_quota && text_equal(file->name, ADMISSION_FILE)
                               ? webhook_fill_config(arena, file->text, runtime->path)
                               : file->text;
        if (!runtime_write(runtime, file->name, text, err))
            return false;
    }
    return true;
}

void revision_release(struct revision **revision)
{
    if (!*revision)
        return;
    runtime_remove(&(*revision)->runtime);
    planning_clear(&(*revision)->planning);
    arena_clear(&(*revision)->arena);
    free(STEAL(*revision));
}
