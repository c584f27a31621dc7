/* Stands in for a cluster: a new one, to which all that guards read among the
 * manifests has been applied. It answers a guard's questions at once. */
#pragma once

#include "admission/plugins/scc/set.h"
#include "admission/plugins/table.h"
#include "lib/kube/manifest.h"

struct offline_settings {
    const char *namespace; /* for objects that name none, or name "default" */
    struct texts granted;  /* SCCs that the user may use as well */
    const struct guard_set *guards;
    bool is_copy; /* the manifests are a real cluster's, so no standard object is added */
};

struct offline_cluster;

/* Borrows the settings. */
struct offline_cluster *offline_cluster_new(const struct offline_settings *settings);
void offline_cluster_free(struct offline_cluster **cluster);

#define AUTO_OFFLINE_CLUSTER CLEANUP(offline_cluster_free)

/* What is wrong with an object goes to `problems`. */
void offline_cluster_add(struct arena *arena, struct offline_cluster *cluster,
                         const struct manifests *manifests, struct texts *problems);

/* Call it once, after the last object and before the first question. */
void offline_cluster_finish(struct offline_cluster *cluster);

const struct guard_set *offline_cluster_guards(const struct offline_cluster *cluster);

/* The UserInfo of an ordinary user. */
json_t *offline_cluster_user(const struct offline_cluster *cluster);

/* Where an object goes that names this namespace, which may be NULL. */
const char *offline_cluster_place(const struct offline_cluster *cluster, const char *namespace);

/* That ServiceAccount, or NULL. */
const json_t *offline_cluster_account(const struct offline_cluster *cluster, const char *namespace,
                                      const char *name);

/* Whether the manifests give the namespace's user ids. */
bool offline_cluster_knows_ids(const struct offline_cluster *cluster, const char *namespace);

/* For a request in this namespace. They last until the next call. No id or level that the pod,
 * which may be NULL, names is the namespace's own, unless the manifests say so. */
struct facts offline_cluster_facts(struct offline_cluster *cluster, const char *namespace,
                                   const json_t *pod);
