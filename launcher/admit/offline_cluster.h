/* Stands in for a cluster: a new one, to which all that guards read among the
 * manifests has been applied. It answers a guard's questions at once. */
#pragma once

#include "admission/plugins/scc/set.h"
#include "admission/plugins/table.h"
#include "lib/kube/manifest.h"

/* Where an object goes if nothing names a namespace for it. */
#define OFFLINE_NEW_NAMESPACE "new-namespace"

struct offline_settings {
    const char *namespace; /* for objects that name none, or name "default"; may be NULL */
    struct texts granted;  /* SCCs that the user may use as well */
    const struct guard_set *guards;
};

struct offline_cluster;

/* Borrows the settings. What is wrong with an object is added to the manifests' problems. */
struct offline_cluster *offline_cluster_new(struct arena *arena, struct manifests *manifests,
                                            const struct offline_settings *settings);
void offline_cluster_free(struct offline_cluster **cluster);

#define AUTO_OFFLINE_CLUSTER CLEANUP(offline_cluster_free)

const struct scc_set *offline_cluster_sccs(const struct offline_cluster *cluster);

const struct guard_set *offline_cluster_guards(const struct offline_cluster *cluster);

/* The UserInfo of an ordinary user. */
json_t *offline_cluster_user(const struct offline_cluster *cluster);

/* Where an object goes that names this namespace, which may be NULL. */
const char *offline_cluster_place(const struct offline_cluster *cluster, const char *namespace);

/* For a request in this namespace. They last until the next call. */
struct facts offline_cluster_facts(struct offline_cluster *cluster, const char *namespace);
