#include "launcher/supervisor/revision_loader.h"

#include "lib/base/file.h"
#include "lib/base/file_poller.h"

enum {
    TIMEOUT_MS = 120000 /* asking a new binary can take many seconds */
};

/* A pipe that has been read is empty, and an empty overlay would pass for a change. */
static bool check_rereadable(const char *option, const struct texts *paths, struct error *err)
{
    FOR_EACH(path, paths)
        if (file_is_stream(*path))
            return error_set(err, "%s %s cannot be read a second time; start davit with a file",
                             option, *path);
    return true;
}

static bool load_revision(struct worker_job *job, struct error *err)
{
    struct revision_load *load = job->data;
    const struct run_settings *settings = load->settings;
    struct revision *revision = load->revision;
    file_poller_stamp(job->json, settings->plan.configs);
    if (!check_rereadable("-c", &settings->plan.configs, err) ||
        !check_rereadable("--manifests", &settings->hooks.manifests, err) ||
        !check_rereadable("--apiservices", &settings->hooks.apiservices, err) ||
        !planning_run(&revision->arena, &settings->plan, &settings->folders, &revision->planning,
                      err))
        return false;
    struct plan *plan = revision->planning.plan;
    if (settings->watch_config) {
        file_poller_stamp(job->json, planning_sources(&job->arena, plan, false));
        load->named_stamps = json_deep_copy(job->json);
        file_poller_stamp(load->named_stamps, planning_sources(&job->arena, plan, true));
    }
    revision_inspect(revision, settings);
    revision_check_door(revision);
    if (load->needs_data)
        data_check_reload(plan);
    if (findings_count(&plan->findings, FATE_INVALID) == 0 &&
        !revision_compose(revision, load->secrets, err))
        load->failure = arena_copy(&job->arena, err->text);
    return true;
}

static void release_load(void *data)
{
    struct revision_load *load = data;
    revision_release(&load->revision);
    json_decref(load->named_stamps);
}

struct worker_job revision_loader_job(const struct run_settings *settings,
                                      const struct revision *running,
                                      const struct backup_schedule *backups,
                                      const struct front_door *door)
{
    struct worker_job job = {.name = "reading the config",
                             .run = load_revision,
                             .stall_ms = WORKER_STALL_MS,
                             .timeout_ms = TIMEOUT_MS,
                             .json = json_object(),
                             .release = release_load};
    struct revision_load *load = job.data = arena_alloc(&job.arena, sizeof *load);
    struct revision *revision = revision_new();
    *load = (struct revision_load){.settings = settings,
                                   .secrets = running->secrets,
                                   .needs_data = running->children[ROLE_APISERVER].is_proven,
                                   .revision = revision};
    const struct backup_history *history = backups ? backup_schedule_history(backups) : NULL;
    revision->is_reload = true;
    if (door)
        revision->check_base = front_door_check_base(&revision->arena, door);
    if (history && history->last_path)
        revision->backups =
            (struct backup_survey){.evidence = arena_copy(&revision->arena, history->last_path),
                                   .evidence_taken = history->last_success};
    return job;
}
