/* The user's test clusters: a folder for each, under clusters/ in the state folder.
 *
 * A cluster's daemon holds a lock on its folder, so one that can be locked is left over, and is
 * swept. Folders are made and swept only under the lock of the registry itself. */
#pragma once

#include "launcher/state/folders.h"
#include "lib/base/error.h"

#include <jansson.h>

/* Files in a cluster's folder, beside those of `init`. */
#define CLUSTER_KUBECONFIG "kubeconfig"
#define CLUSTER_SOCKET "leash.sock"

struct cluster {
    const char *folder;
    const char *name;        /* NULL while it waits in a pool */
    const char *key;         /* of its spec */
    const char *merged_into; /* the user's kubeconfig, or NULL */
    bool is_for_exec;        /* to one command of `davit exec` */
    int64_t created_ms;      /* since 1970 */
    int64_t pool_size;
    int64_t pool_idle_ms;
};

struct registry {
    struct arena *arena;
    const struct folder_settings *settings;
    const char *path;
    int lock;
    struct cluster *items; /* the oldest first */
    size_t count;
};

#define AUTO_REGISTRY CLEANUP(registry_close)

/* Waits for the lock, sweeps, and lists the rest. `registry` starts zeroed. */
bool registry_open(struct registry *registry, struct arena *arena,
                   const struct folder_settings *settings, struct error *err);

/* Lets go of the lock. The list stays. Harmless if it is not open. */
void registry_close(struct registry *registry);

/* Lists them all, even those that are left over, and sweeps none. */
bool registry_peek(struct registry *registry, struct arena *arena,
                   const struct folder_settings *settings, struct error *err);

/* Opens and closes it, for the list alone. */
bool registry_read(struct registry *registry, struct arena *arena,
                   const struct folder_settings *settings, struct error *err);

struct cluster *registry_find(const struct registry *registry, const char *name);

/* The same, or an error that suggests a name. */
bool registry_require(const struct registry *registry, const char *name, struct cluster **cluster,
                      struct error *err);

/* Makes a folder for the cluster, and returns the descriptor that holds its lock. */
bool registry_add(const struct registry *registry, struct cluster *cluster, int *lock,
                  struct error *err);

bool cluster_save(const struct cluster *cluster, struct error *err);

/* Takes it out of the user's kubeconfig, if it is there, and removes the folder. Logs any failure.
 */
void cluster_remove(const char *folder);

const char *cluster_file(struct arena *arena, const struct cluster *cluster, const char *name);
const char *cluster_context(struct arena *arena, const struct cluster *cluster);

/* For a command's optional operand: "default" if there is none. Logs why a name is no good. */
bool cluster_read_name(const char *operand, const char **name);
