/* A client for etcd's gRPC API, which every client port serves. It moves on to the next endpoint
 * when one does not answer, so a request may be carried out twice, and every write must be guarded
 * by a comparison. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/kube/api.h"

/* What `etcd_send_probe` can ask for, in words that a message can quote. */
#define ETCD_PROBE_QUORUM "a read with a quorum"
#define ETCD_PROBE_MEMBER "a local read"

struct etcd_endpoints {
    struct http_peer *items;
    size_t count;
};

struct etcd_transaction;

/* Borrowed for the length of the callback. */
struct etcd_reply {
    const char *failure; /* NULL on success */
    bool is_refused;     /* the store is there, but will not do this for us */
    bool has_succeeded;  /* every comparison held */
    const struct Pb__TxnResponse *response;
};

/* The caller fills `http` and `endpoints`, which it owns and may renew between requests, and zeroes
 * the rest. It must not move while in use. */
struct etcd {
    struct http_client *http;
    struct etcd_endpoints endpoints;

    size_t endpoint; /* the last that worked */
    size_t endpoints_tried;
    bool is_refused;
    bool is_down; /* the last transaction found no endpoint that serves anybody */
    struct buffer failures;
    struct etcd_transaction *transaction;
    struct http_call *call;
    void (*on_reply)(const struct etcd_reply *reply, void *context);
    void *context;
};

/* One key of a range's answer. */
struct etcd_entry {
    const char *key;
    size_t key_length;
    const char *value;
    size_t length;
    int64_t revision; /* of its last change; 0 for a key that does not exist */
};

struct etcd_entries {
    struct etcd_entry *items;
    size_t count;
};

/* Takes over a transaction and runs it, one at a time. There must be an endpoint. */
void etcd_transact(struct etcd *etcd, struct etcd_transaction *transaction,
                   void (*on_reply)(const struct etcd_reply *reply, void *context), void *context);
void etcd_cancel(struct etcd *etcd);

/* A transaction is built up by these, which copy what they are given. */
struct etcd_transaction *etcd_transaction_new(void);
void etcd_require_unchanged(struct etcd_transaction *transaction, const char *key,
                            int64_t revision);
void etcd_add_put(struct etcd_transaction *transaction, const char *key, const char *value,
                  size_t length);
void etcd_add_delete(struct etcd_transaction *transaction, const char *key);
void etcd_add_range(struct etcd_transaction *transaction,
                    const char *prefix); /* ends with a slash */

/* The keys that the transaction's `index`th operation, a range, found. */
struct etcd_entries etcd_read_range(struct arena *arena, const struct etcd_reply *reply,
                                    size_t index);

/* Stands in for `api_send`, to ask a member how it is. The request's path is one of the probes
 * above. The reply's status is 200 if it serves, even to refuse us, and 503 if it answers but
 * cannot. */
void etcd_send_probe(const struct api *api, const struct api_request *request,
                     struct api_call *call);
