#include "launcher/supervisor/revision.h"

#include "admission/config/admission.h"
#include "admission/config/webhook.h"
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

bool revision_check(struct revision *revision, const struct options *options,
                    const struct revision *running, struct error *err)
{
    struct plan *plan = revision->planning.plan;
    revision->plan = plan;
    note_program(revision, ROLE_APISERVER, revision->planning.apiserver);
    note_program(revision, ROLE_ETCD, preflight_check(plan, options));
    const char *haproxy = NULL;
    if (plan->door.wanted && binaries_find_haproxy(&revision->arena, options, &haproxy, err))
        note_program(revision, ROLE_DOOR, haproxy);
    revision->hooks = hook_manifests_read(options, &plan->findings);
    revision->webhook_port = ports_webhook(plan, options);
    if (running && running->programs[ROLE_APISERVER].is_proven)
        preflight_check_data_move(plan, running->plan);
    if (findings_count(&plan->findings, FATE_INVALID) == 0)
        ports_check_free(plan, running ? running->plan : NULL, options);
    return report_log(&plan->findings, &options->without, true).errors == 0 ||
           error_set(err, "%s", report_first_error(&plan->findings, &options->without));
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

bool revision_install(struct revision *revision, const struct options *options, struct error *err)
{
    struct arena *arena = &revision->arena;
    struct runtime *runtime = &revision->runtime;
    if (!runtime_create(folders_runtime(arena, options), runtime, err))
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
