/* A client for one Kubernetes API server: JSON in, JSON out, and failures in the server's words. */
#pragma once

#include "lib/net/http.h"

#include <jansson.h>

#define API_METADATA_ONLY(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1,application/json"
#define API_APPLY_PATCH "application/apply-patch+yaml"
#define API_MERGE_PATCH "application/merge-patch+json"
#define API_RBAC "/apis/rbac.authorization.k8s.io/v1/"
#define API_APISERVICES "/apis/apiregistration.k8s.io/v1/apiservices"
#define API_CRDS "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

/* Borrows both, which must outlive its calls. */
struct api {
    struct http_client *http;
    const struct http_peer *peer;
};

/* Borrowed for the length of the callback. */
struct api_reply {
    int status;          /* 0 if no answer came */
    const char *failure; /* NULL for a 2xx status */
    bool untrusted;      /* TLS or our credential was refused */
    bool unreachable;    /* as in http_response */
    bool is_own_fault;   /* likewise */
    int retry_after_ms;
    json_t *object; /* NULL unless the body is JSON */
};

struct api_request {
    const char *method; /* GET if NULL */
    const char *path;
    const char *accept; /* both are application/json if NULL */
    const char *content_type;
    struct texts fields; /* as in http_request */
    const json_t *body;
    int timeout_ms;                                                   /* 0 for the default */
    void (*on_data)(const char *bytes, size_t length, void *context); /* as in http_request */
    void (*on_reply)(const struct api_reply *reply, void *context);
    void *context;
};

/* Room for one request at a time. It must not move while in use. A zeroed call is idle. */
struct api_call {
    struct http_call *transfer;
    void (*on_data)(const char *bytes, size_t length, void *context);
    void (*on_reply)(const struct api_reply *reply, void *context);
    void *context;
};

/* Cancels what the call was doing, and starts the request. Never replies before it returns. */
void api_send(const struct api *api, const struct api_request *request, struct api_call *call);
void api_cancel(struct api_call *call);

/* One request on a loop of its own, for a command that has none. Blocks. The caller owns `*object`.
 */
bool api_fetch(const struct http_peer *peer, struct api_request request, json_t **object,
               struct error *err);

/* A request that creates the object in `collection`, or replaces it if it has a resourceVersion. */
struct api_request api_store_request(struct arena *arena, const char *collection,
                                     const json_t *object);

/* The text as one segment of a path, or one value of a query. */
const char *api_escape(struct arena *arena, const char *text);

/* The path of an object of the core group, from a watch's key "namespace/name". */
const char *api_path_of_key(struct arena *arena, const char *plural, const char *key);
