#include "launcher/supervisor/datastore.h"

#include "launcher/storage/data_folder.h"
#include "launcher/storage/data_record.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "patches/etcd_protection.h"

#include <stdlib.h>
#include <sys/file.h>

static const char moved[] =
    "its data folder was moved or replaced while it ran, so what is written now will be lost at "
    "its next start; put the folder back, or run `davit backup` and then restart davit";

struct datastore {
    struct datastore_settings parts;
    struct upkeep *upkeep;
    struct backup_schedule *backups;
    char *backup_folder; /* until the first start of etcd, which may need a backup there */
    struct revision *revision;
    int lock;
    struct worker *admitter;
    struct worker *recorder;
    char *record_failure;
    bool was_server_unhealthy;
    bool has_served; /* this revision has, on this data */

    /* Of the data that the servers have filled their caches from. */
    char *identity;
    struct etcd_status last_seen;
    bool is_compared; /* with that of etcd's present process */
    bool is_moved;
};

struct admission {
    bool is_lasting; /* not a test cluster */
    bool requires_data;
    bool had_data;
    const char *backup_folder; /* or NULL */
    int backups_kept;
    int lock;
};

/* The data may have gone since the plan was checked. */
static bool check_not_lost(bool had_data, const char *folder, struct error *err)
{
    return !had_data || data_folder_has_data(folder) ||
           error_set(err,
                     "THE CLUSTER'S DATA IS GONE: %s is empty; put it back, or stop davit and use "
                     "`davit restore` or --new-cluster",
                     folder);
}

/* Closing is not enough, as a child that has just been forked has the descriptor too. */
static void unlock(int *lock)
{
    if (*lock >= 0)
        flock(*lock, LOCK_UN);
    file_close(lock);
}

static bool admit(struct worker_job *job, struct error *err)
{
    const struct plan *plan = job->input;
    struct admission *admission = job->data;
    const char *folder = data_folder_of(plan);
    unlock(&admission->lock);
    if (!admission->is_lasting)
        return etcd_protection_install(plan, err);
    if (!data_folder_check(folder, admission->requires_data, err) ||
        !check_not_lost(admission->had_data, folder, err) ||
        !data_folder_lock(folder, &admission->lock, err) || !etcd_protection_install(plan, err))
        return error_prefix(err, "%s",
                            origin_format(&job->arena, plan_etcd_value(plan, "data-dir")->origin));
    if (!data_folder_has_data(folder))
        log_info("starting a new, empty cluster in %s", folder);
    return !admission->backup_folder ||
           backup_schedule_copy(plan, admission->backup_folder, admission->backups_kept, err);
}

static void release_admission(void *admission)
{
    unlock(&((struct admission *)admission)->lock);
}

static void on_admitted(struct worker_job *job, const char *failure, void *context)
{
    struct datastore *datastore = context;
    struct service *etcd = services_get(datastore->parts.services, ROLE_ETCD);
    if (failure) {
        service_fail_to_start(etcd, failure);
    } else {
        struct admission *admission = job->data;
        datastore->lock = admission->lock;
        admission->lock = -1;
        memory_set_text(&datastore->backup_folder, NULL);
        service_prepare(etcd, 0);
    }
    datastore->parts.on_change(datastore->parts.context);
}

void datastore_prepare_etcd(struct datastore *datastore)
{
    struct worker_job job = {.name = "checking etcd's data",
                             .kind = WORKER_SHARED_THREAD,
                             .run = admit,
                             .on_done = on_admitted,
                             .context = datastore,
                             .timeout_ms = SERVICE_START_TIMEOUT_MS,
                             .input = datastore->revision->plan,
                             .release = release_admission};
    struct admission *admission = job.data = arena_alloc(&job.arena, sizeof *admission);
    *admission = (struct admission){.is_lasting = datastore->parts.state_folder != NULL,
                                    .requires_data = datastore->parts.run->data.is_required,
                                    .had_data = datastore->identity != NULL,
                                    .backups_kept = datastore->parts.run->backups.keep,
                                    .lock = datastore->lock};
    if (datastore->backup_folder)
        admission->backup_folder = arena_copy(&job.arena, datastore->backup_folder);
    datastore->lock = -1;
    service_hold(services_get(datastore->parts.services, ROLE_ETCD));
    worker_start(datastore->parts.loop, &job, &datastore->admitter);
}

static void compare_data(struct datastore *datastore, const struct etcd_status *now,
                         const char *identity)
{
    AUTO_ARENA struct arena arena = {0};
    const struct etcd_status *last = &datastore->last_seen;
    const char *change = !datastore->identity                         ? NULL
                         : now->cluster_id != last->cluster_id        ? "as another cluster"
                         : now->revision < last->revision             ? "with a lower revision"
                         : !text_equal(identity, datastore->identity) ? "with another data folder"
                                                                      : NULL;
    if (change)
        services_restart_readers(datastore->parts.services,
                                 arena_format(&arena, "etcd has come back %s", change));
    memory_set_text(&datastore->identity, identity);
    datastore->has_served = datastore->has_served && !change;
}

/* etcd goes on with the files that it has open. They may be the only copy now, so it is left to
 * run. */
static void check_in_place(struct datastore *datastore, const char *identity)
{
    bool was_moved = datastore->is_moved;
    datastore->is_moved = datastore->is_compared && !text_equal(datastore->identity, identity);
    if (datastore->is_moved && !was_moved)
        log_error("etcd: %s", moved);
}

struct recording {
    const char *state_folder;
    bool is_new_cluster;
    const char *identity; /* of the data that is served, if etcd is embedded */
    const char *id;
};

static bool record(struct worker_job *job, struct error *err)
{
    const struct plan *plan = job->input;
    struct recording *recording = job->data;
    const char *folder = data_folder_of(plan);
    if (folder && !text_equal(data_folder_identity(&job->arena, folder), recording->identity))
        return error_set(err, "%s has just been moved", folder);
    bool is_written =
        data_record_write(plan, recording->state_folder, recording->is_new_cluster, err);
    recording->id = data_record_id(&job->arena, plan);
    return is_written;
}

static void on_recorded(struct worker_job *job, const char *failure, void *context)
{
    struct datastore *datastore = context;
    const struct recording *recording = job ? job->data : NULL;
    memory_set_text(&datastore->record_failure, failure);
    if (failure)
        log_warning("cannot record which version serves the data: %s", failure);
    if (datastore->backups)
        backup_schedule_set_source(datastore->backups, datastore->revision->plan,
                                   recording ? recording->id : NULL);
    datastore->parts.on_change(datastore->parts.context);
}

/* A write is never left behind for a later one, which it might then undo. */
static void note_served(struct datastore *datastore)
{
    if (datastore->recorder || !datastore->parts.state_folder)
        return;
    struct worker_job job = {.name = "recording which version serves the data",
                             .run = record,
                             .on_done = on_recorded,
                             .context = datastore,
                             .input = datastore->revision->plan};
    struct recording *recording = job.data = arena_alloc(&job.arena, sizeof *recording);
    *recording = (struct recording){
        .state_folder = arena_copy(&job.arena, datastore->parts.state_folder),
        .is_new_cluster = datastore->parts.run->data.is_new_cluster,
        .identity = datastore->identity ? arena_copy(&job.arena, datastore->identity) : NULL};
    datastore->has_served = true;
    worker_start(datastore->parts.loop, &job, &datastore->recorder);
}

static bool record_etcd(struct worker_job *job, struct error *err)
{
    const struct plan *plan = job->input;
    return !text_is_set(plan->etcd.version) ||
           data_record_amend(plan, "etcd", json_string(plan->etcd.version), err);
}

static void on_etcd_recorded(struct worker_job *job, const char *failure, void *context)
{
    (void)job;
    struct datastore *datastore = context;
    if (failure) {
        memory_set_text(&datastore->record_failure, failure);
        log_warning("cannot record which etcd has opened the data: %s", failure);
    }
    datastore->parts.on_change(datastore->parts.context);
}

/* A newer etcd has converted the data by now, even if kube-apiserver never gets ready. */
static void note_opened(struct datastore *datastore)
{
    struct worker_job job = {.name = "recording which etcd has opened the data",
                             .run = record_etcd,
                             .on_done = on_etcd_recorded,
                             .context = datastore,
                             .input = datastore->revision->plan};
    if (!datastore->recorder && datastore->parts.state_folder)
        worker_start(datastore->parts.loop, &job, &datastore->recorder);
}

void datastore_observe(struct datastore *datastore, struct revision *revision,
                       struct lifecycle *state)
{
    struct service *etcd = services_get(datastore->parts.services, ROLE_ETCD);
    enum phase phase = service_status(etcd).state.phase;
    AUTO_REVISION struct revision *old = datastore->revision;
    datastore->revision = revision_retain(revision);
    datastore->has_served = datastore->has_served && old == revision;
    if (old != revision || state->goal != GOAL_RUN)
        worker_cancel(&datastore->admitter);
    upkeep_follow(datastore->upkeep,
                  phase_is_settled(phase) && state->goal == GOAL_RUN ? revision->plan : NULL);

    struct upkeep_report report = upkeep_report(datastore->upkeep);
    bool is_known = phase == PHASE_READY && report.has_answered;
    if (is_known && !datastore->is_compared) {
        compare_data(datastore, &report.facts.status, report.identity);
        note_opened(datastore);
    }
    if (is_known)
        datastore->last_seen = report.facts.status;
    datastore->is_compared = is_known;
    check_in_place(datastore, report.identity);
    service_set_busy(etcd, report.is_working);

    struct child_state server =
        service_status(services_get(datastore->parts.services, ROLE_APISERVER)).state;
    /* An external etcd is seldom asked, and is the likeliest cause. */
    if (phase == PHASE_UNUSED && server.is_unhealthy != datastore->was_server_unhealthy)
        upkeep_refresh(datastore->upkeep);
    datastore->was_server_unhealthy = server.is_unhealthy;
    if (!datastore->has_served && server.phase == PHASE_READY && !server.has_failed &&
        !datastore->is_moved && (is_known || phase == PHASE_UNUSED))
        note_served(datastore);
    state->is_recording = worker_is_moving(datastore->recorder);
    /* Backups go on without the record. */
    if (datastore->recorder && !state->is_recording && datastore->backups)
        backup_schedule_set_source(datastore->backups, revision->plan, NULL);
    state->is_storage_unfit = phase == PHASE_READY && datastore_problem(datastore);
}

const char *datastore_problem(const struct datastore *datastore)
{
    struct upkeep_report report = upkeep_report(datastore->upkeep);
    if (datastore->is_moved)
        return moved;
    return report.has_answered ? report.problem : "its alarms have not been read yet";
}

const char *datastore_record_failure(const struct datastore *datastore)
{
    return datastore->record_failure;
}

struct upkeep *datastore_upkeep(const struct datastore *datastore)
{
    return datastore->upkeep;
}

struct backup_schedule *datastore_backups(const struct datastore *datastore)
{
    return datastore->backups;
}

struct datastore *datastore_new(const struct datastore_settings *settings)
{
    struct datastore *datastore = memory_alloc(sizeof *datastore);
    *datastore = (struct datastore){.parts = *settings,
                                    .upkeep = upkeep_new(settings->loop, settings->http,
                                                         settings->on_change, settings->context),
                                    .lock = -1};
    memory_set_text(&datastore->backup_folder, settings->survey.folder);
    if (settings->survey.folder)
        datastore->backups =
            backup_schedule_new(settings->loop, &settings->run->backups, settings->survey,
                                settings->on_change, settings->context);
    return datastore;
}

void datastore_free(struct datastore *datastore)
{
    if (!datastore)
        return;
    worker_cancel(&datastore->admitter);
    worker_cancel(&datastore->recorder);
    backup_schedule_free(datastore->backups);
    upkeep_free(datastore->upkeep);
    revision_release(&datastore->revision);
    unlock(&datastore->lock);
    free(datastore->backup_folder);
    free(datastore->record_failure);
    free(datastore->identity);
    free(datastore);
}
