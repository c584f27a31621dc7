/* What `davit node add` has allowed a node, and the certificates that the node has been given. Each
 * record is a ConfigMap, so all replicas and every backup have it. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>

#define NODE_RECORDS "/api/v1/namespaces/kube-system/configmaps"
#define NODE_RECORD_PREFIX "davit-node-"
#define NODE_RECORD_LABEL "davit-node"

/* Whenever the ConfigMap of this name is emptied, a running approver writes its `signer` there. */
#define NODE_PROBE "davit-approver-probe"

/* This is also in approver_roles.yaml. */
#define NODE_TOKEN_GROUP "system:bootstrappers:davit"

/* A text is "" while there is none. */
struct node_record {
    const char *name;
    struct texts addresses; /* as inet_ntop writes them */
    const char *token_id;
    const char *authority;           /* the newest of the cluster's that came with the token */
    const char *signer;              /* the fingerprint of the one that was in use then */
    const char *client_certificate;  /* the last one that this token got */
    const char *serving_certificate; /* the last one that the node got */
    /* Fingerprints of the latest client certificates that stem from the token. */
    struct texts credentials;
};

/* Whether a node can have this name, which is also the value of its label for the host. */
bool node_record_is_name(const char *name);

/* The record borrows from the object. */
bool node_record_read(struct arena *arena, const json_t *object, struct node_record *record,
                      struct error *err);

/* A new ConfigMap, which keeps the metadata of `stored`. That may be NULL. */
json_t *node_record_write(const struct node_record *record, const json_t *stored);

/* Why the node would be cut off if only the first certificate of each PEM were trusted, or NULL. */
const char *node_record_find_lag(const struct node_record *record, const char *authority,
                                 const char *signer);
