/* The supervisor's care for the cluster's data: the data folder's lock, the record of what served
 * it, etcd's upkeep and the backups. */
#pragma once

#include "launcher/storage/backup_schedule.h"
#include "launcher/storage/upkeep.h"
#include "launcher/supervisor/services.h"

/* What these point to is borrowed. */
struct datastore_settings {
    struct event_base *loop;
    struct http_client *http;
    const struct run_settings *run;
    const char *state_folder; /* NULL for a test cluster, of which nothing is remembered */
    struct backup_survey survey;
    struct services *services;
    void (*on_change)(void *context);
    void *context;
};

struct datastore;

struct datastore *datastore_new(const struct datastore_settings *settings);

/* Accepts NULL. */
void datastore_free(struct datastore *datastore);

/* Before each start of the embedded etcd: checks and locks its data in the background, and then has
 * its service prepared, or has that fail. */
void datastore_prepare_etcd(struct datastore *datastore);

/* Follows the children and the revision in force, and brings its own part of the state up to date.
 */
void datastore_observe(struct datastore *datastore, struct revision *revision,
                       struct lifecycle *state);

/* Why the embedded etcd, though it runs, is not ready; or NULL. */
const char *datastore_problem(const struct datastore *datastore);

/* Why the record of what serves the data is out of date, or NULL. */
const char *datastore_record_failure(const struct datastore *datastore);

struct upkeep *datastore_upkeep(const struct datastore *datastore);

/* NULL if no backups are taken. */
struct backup_schedule *datastore_backups(const struct datastore *datastore);
