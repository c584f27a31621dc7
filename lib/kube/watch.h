/* List and watch: tells its owner of every change to a collection, and carries on by itself through
 * expired versions, throttling, restarts and dead connections. It keeps only names and versions;
 * the owner keeps what it needs of each object. */
#pragma once

#include "lib/kube/api.h"

/* Its texts are borrowed for the life of the watch. A callback must not stop the watch. */
struct watch_spec {
    const char *path;  /* of the collection */
    const char *label; /* a selector, or NULL */
    const char *name;  /* to follow a single object, or NULL */
    bool must_exist;   /* or else a collection that does not exist counts as empty */
    bool metadata_only;
    /* NULL to follow all objects. One that it rejects counts as absent, and takes no memory. */
    bool (*filter)(const json_t *object);
    int page_size; /* 0 for the default */
    int renew_s;   /* 0 for the default; a dead connection is noticed after a third longer */

    /* `key` is "namespace/name" or "name". `object` is borrowed, and NULL once it is gone. */
    void (*on_change)(const char *key, json_t *object, void *context);
    /* NULL when the owner has been told of everything; else why that is no longer so. */
    void (*on_health)(const char *failure, void *context);
    void *context;
};

struct watch;

struct watch *watch_start(struct event_base *loop, struct api api, const struct watch_spec *spec);

/* Accepts NULL. */
void watch_stop(struct watch *watch);
