/* Finds the programs that davit runs. */
#pragma once

#include "flags/plan.h"
#include "lib/base/arena.h"
#include "lib/base/error.h"

/* Where scripts/setup puts programs for root. A user's are in `folders_data`. */
#define SYSTEM_TOOLS "/usr/local/lib/davit"

/* Each is a path or a name, or NULL to look for the usual one. */
struct binary_settings {
    const char *apiserver;
    const char *etcd;
    const char *etcd_tool;
    const char *haproxy;
    const char *helm;
    const char *kubectl;
    const char *companions[COMPANION_KINDS];
};

/* Marks a folder of `davit envtest`, whose programs lead back to davit. */
#define ENVTEST_FORMAT_FILE ".davit-envtest"

/* Each gives an absolute path, and never davit itself. */
bool binaries_find_apiserver(struct arena *arena, const struct binary_settings *binaries,
                             const char **path, struct error *err);
bool binaries_find_etcd(struct arena *arena, const struct binary_settings *binaries,
                        const char **path, struct error *err);
bool binaries_find_haproxy(struct arena *arena, const struct binary_settings *binaries,
                           const char **path, struct error *err);
bool binaries_find_helm(struct arena *arena, const struct binary_settings *binaries,
                        const char **path, struct error *err);

/* One that lies beside this kube-apiserver comes first, as it is of the same version. */
bool binaries_find_companion(struct arena *arena, const struct binary_settings *binaries,
                             enum companion_kind kind, const char *apiserver, const char **path,
                             struct error *err);

/* Likewise. */
bool binaries_find_kubectl(struct arena *arena, const struct binary_settings *binaries,
                           const char **path, struct error *err);

/* etcdutl, or the etcdctl of an etcd before 3.5. Likewise, one beside etcd comes first. */
bool binaries_find_etcd_tool(struct arena *arena, const struct binary_settings *binaries,
                             const char **path, struct error *err);

/* A warning if KUBEBUILDER_ASSETS should have had the etcd that was found at `path`; or NULL. */
const char *binaries_doubt_etcd(struct arena *arena, const struct binary_settings *binaries,
                                const char *path);
