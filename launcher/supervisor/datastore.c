#include "launcher/supervisor/datastore.h"

#include "launcher/storage/backup.h"
#include "launcher/storage/data_folder.h"
#include "launcher/storage/data_record.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "patches/etcd_protection.h"

#include <stdlib.h>

static const char moved[] =
    "its data folder was moved or replaced while it ran, so what is written now will be lost at "
    "its "
    "next start; put the folder back, or run `davit backup` and then restart davit";

struct datastore {
    struct datastore_settings parts;
    struct upkeep *upkeep;
    struct backup_schedule *backups;
    struct revision *revision;
    int lock;
    bool has_served; /* this revision has, on this data */

    /* Of the data that the servers have filled their caches from. */
    char *identity;
    struct etcd_status last_seen;
    bool is_compared; /* with that of etcd's present process */
    bool is_moved;
};

/* The data may have gone since the plan was checked. */
static bool check_not_lost(const struct datastore *datastore, const char *folder, struct error *err)
{
    return !datastore->identity || data_folder_has_data(folder) ||
           error_set(err,
                     "THE CLUSTER'S DATA IS GONE: %s is empty; put it back, or stop davit and use "
                     "`davit restore` or --new-cluster",
                     folder);
}

bool datastore_admit_etcd(struct datastore *datastore, const struct plan *plan, struct error *err)
{
    const char *folder = data_folder_of(plan);
    if (!datastore->parts.state_folder)
        return etcd_protection_install(plan, err);
    file_close(&datastore->lock);
    if (!data_folder_check(folder, datastore->parts.run->data.is_required, err) ||
        !check_not_lost(datastore, folder, err) ||
        !data_folder_lock(folder, &datastore->lock, err) || !etcd_protection_install(plan, err)) {
        AUTO_ARENA struct arena arena = {0};
        return error_prefix(err, "%s",
                            origin_format(&arena, plan_etcd_value(plan, "data-dir")->origin));
    }
    if (!data_folder_has_data(folder))
        log_info("starting a new, empty cluster in %s", folder);
    return true;
}

static void compare_data(struct datastore *datastore, const struct etcd_status *now)
{
    AUTO_ARENA struct arena arena = {0};
    const char *identity = data_folder_identity(&arena, data_folder_of(datastore->revision->plan));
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
static void check_in_place(struct datastore *datastore)
{
    AUTO_ARENA struct arena arena = {0};
    bool was_moved = datastore->is_moved;
    datastore->is_moved =
        datastore->is_compared &&
        !text_equal(datastore->identity,
                    data_folder_identity(&arena, data_folder_of(datastore->revision->plan)));
    if (datastore->is_moved && !was_moved)
        log_error("etcd: %s", moved);
}

static void note_served(struct datastore *datastore)
{
    const struct plan *plan = datastore->revision->plan;
    struct error err;
    datastore->has_served = true;
    if (datastore->parts.state_folder &&
        !data_record_write(plan, datastore->parts.state_folder,
                           datastore->parts.run->data.is_new_cluster, &err))
        log_warning("cannot record which version serves the data: %s", err.text);
    if (datastore->backups)
        backup_schedule_set_source(datastore->backups, backup_source(plan));
}

void datastore_observe(struct datastore *datastore, struct revision *revision,
                       struct lifecycle *state)
{
    struct service *etcd = services_get(datastore->parts.services, ROLE_ETCD);
    enum phase phase = service_status(etcd).state.phase;
    AUTO_REVISION struct revision *old = datastore->revision;
    datastore->revision = revision_retain(revision);
    datastore->has_served = datastore->has_served && old == revision;
    upkeep_follow(datastore->upkeep,
                  phase_is_settled(phase) && state->goal == GOAL_RUN ? revision->plan : NULL);

    struct upkeep_report report = upkeep_report(datastore->upkeep);
    bool is_known = phase == PHASE_READY && report.has_answered;
    if (is_known && !datastore->is_compared)
        compare_data(datastore, &report.facts.status);
    if (is_known)
        datastore->last_seen = report.facts.status;
    datastore->is_compared = is_known;
    check_in_place(datastore);
    service_set_busy(etcd, report.is_working);

    struct child_state server =
        service_status(services_get(datastore->parts.services, ROLE_APISERVER)).state;
    if (!datastore->has_served && server.phase == PHASE_READY && !server.has_failed &&
        !datastore->is_moved && (is_known || phase == PHASE_UNUSED))
        note_served(datastore);
    state->is_storage_unfit = phase == PHASE_READY && datastore_problem(datastore);
}

const char *datastore_problem(const struct datastore *datastore)
{
    struct upkeep_report report = upkeep_report(datastore->upkeep);
    if (datastore->is_moved)
        return moved;
    return report.has_answered ? report.problem : "its alarms have not been read yet";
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
    if (settings->run->backups.folder)
        datastore->backups = backup_schedule_new(settings->loop, &settings->run->backups,
                                                 settings->on_change, settings->context);
    return datastore;
}

void datastore_free(struct datastore *datastore)
{
    if (!datastore)
        return;
    backup_schedule_free(datastore->backups);
    upkeep_free(datastore->upkeep);
    revision_release(&datastore->revision);
    file_close(&datastore->lock);
    free(datastore->identity);
    free(datastore);
}
