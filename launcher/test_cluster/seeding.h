/* Loads a seed into a new cluster's etcd before kube-apiserver starts, or saves one from it when it
 * is ready. A seed is what etcd held then, less all that is that one cluster's own. Seeds are files
 * in the cache, and only ever a saving: nothing that goes wrong here fails the cluster. */
#pragma once

#include "launcher/supervisor/supervisor.h"

enum seed_stage {
    SEED_UNTRIED,
    SEED_LOADING,
    SEED_LOADED,
    SEED_ABSENT, /* etcd was empty, so one can be saved */
    SEED_SAVING,
    SEED_UNUSED, /* nothing more is to be done */
};

struct seeding;

/* With a NULL `cache` it does nothing. It has the supervisor advance when a load or a save ends. */
struct seeding *seeding_new(const struct supervisor_loan *loan, const char *cache, const char *key);
void seeding_free(struct seeding *seeding);

/* Each does nothing unless its time has come. */
void seeding_load(struct seeding *seeding);
void seeding_save(struct seeding *seeding);

enum seed_stage seeding_stage(const struct seeding *seeding);

void seeding_drop(const char *cache, const char *key);
