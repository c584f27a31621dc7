/* The files of a new cluster, made in memory: a config, its PKI and an admin's kubeconfig. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"
#include "lib/net/pki.h"

#define SCAFFOLD_CONFIG "master-config.yaml"
#define SCAFFOLD_KUBECONFIG "admin.kubeconfig"
#define SCAFFOLD_CONTEXT "davit" /* and the name of its cluster and its user */
#define SCAFFOLD_AUTHORITY "pki/ca"
/* The authority of kubelets. The service holds its key, so its name must not match "*ca.key". */
#define SCAFFOLD_NODE_SIGNER "pki/node-signer"
#define SCAFFOLD_CLIENT_AUTHORITIES "pki/client-ca.crt" /* both of those */
#define SCAFFOLD_KUBELET_CLIENT "pki/kubelet-client"
#define SCAFFOLD_KUBELET_USER "system:kube-apiserver"
#define SCAFFOLD_TOKENS "pki/service-accounts"
#define SCAFFOLD_ENCRYPTION_FILE "pki/encryption.yaml"
#define SCAFFOLD_ETCD_FOLDER "etcd"
#define SCAFFOLD_FORMAT_FILE ".davit-format"
#define SCAFFOLD_FORMAT "1\n"
/* Milliseconds since 1970, which tell this cluster from an earlier one in the same place. */
#define SCAFFOLD_TIME_FILE ".davit-created"

enum {
    SCAFFOLD_LEAF_DAYS = 10 * 365
};

enum scaffold_port {
    SCAFFOLD_API_PORT,
    SCAFFOLD_ETCD_PORT,
    SCAFFOLD_PEER_PORT,
    SCAFFOLD_PORTS,
};

struct scaffold_file {
    const char *name; /* relative to the cluster's folder */
    const char *text;
    bool is_secret;
};

/* The config comes last, so that a folder that has one is complete. */
struct scaffold {
    struct scaffold_file *items;
    size_t count;
};

struct scaffold_request {
    struct texts hosts; /* valid names and addresses; with none, it is for this machine only */
    int ports[SCAFFOLD_PORTS];
    const char *data_folder;       /* etcd's; printable text */
    const char *production_folder; /* for a production config, where it will be; or NULL */
    bool has_scope;                /* the Scope authorizer */
    bool has_openshift_apis;       /* Routes and the service CA; only with that */
    bool has_workers;              /* all that `davit node add` needs */
};

bool scaffold_make(struct arena *arena, const struct scaffold_request *request,
                   struct scaffold *scaffold, struct error *err);

/* The settings that `has_workers` gives, to show to someone whose config lacks them. */
extern const char scaffold_worker_settings[];

/* A certificate that one of the folder's authorities issued. Paths are relative to the folder. */
struct scaffold_leaf {
    const char *file;
    const char *authority; /* without .crt or .key */
    const char *key_file;  /* NULL for the kubeconfig, which holds both */
    bool takes_hosts;
};

struct scaffold_leaves {
    struct scaffold_leaf *items;
    size_t count;
};

struct scaffold_leaves scaffold_list_leaves(struct arena *arena);

/* Those whose keys the service never reads, each without .crt or .key; and a successor to any
 * authority, whose name has the time in it. */
struct texts scaffold_list_authorities(struct arena *arena);
bool scaffold_make_authority(struct arena *arena, const char *stem, struct identity *authority,
                             struct error *err);
