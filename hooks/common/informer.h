/* Follows a collection for a hook, and keeps the fields that are asked for. All informers of one
 * `struct collection` share a watch and a store, if it keeps any field. */
#pragma once

#include "hooks/common/hook.h"
#include "lib/kube/watch.h"

struct collection {
    struct watch_spec watch; /* without its callbacks */
    /* Paths, such as "metadata.labels". What is kept of an object has each under its last name, and
     * never changes, so a reference to it may be held. */
    const char *fields[5];
};

enum {
    NAMESPACE_PAGE_SIZE = 100 /* parsed, one with its managedFields takes up to 20 kB */
};

/* What several hooks follow. */
extern const struct collection all_namespaces;  /* `labels` and `annotations` */
extern const struct collection all_apiservices; /* `resourceVersion` and `service` */

/* Every member may be left out. A callback must not stop the informer. */
struct subscriber {
    /* It gets what is kept of the object, when that changes, or else the whole object at every
     * change; and NULL once it is gone. `key` is "namespace/name" or "name". */
    void (*on_change)(const char *key, json_t *object, void *context);
    void (*on_health)(const char *failure, void *context); /* as in a watch */
    void *context;
    bool wakes_hook;  /* at each change, and when it becomes current */
    bool is_optional; /* the hook is ready without it */
};

struct informer;

/* Borrows the collection. The hook owns the informer, and `hook_release` stops it early. The
 * subscriber is told at once of what is known already. */
struct informer *informer_start(struct hook *hook, const struct collection *collection,
                                struct subscriber subscriber);

/* An informer that only wakes the hook when this object changes. Borrows the texts. */
void informer_wake_on_change(struct hook *hook, const char *path, const char *name);

/* Whether it has told of everything, and is not failing. Accepts NULL. */
bool informer_is_current(const struct informer *informer);

/* A step of the hook's run, which is done if the informer is current. */
bool informer_await(struct task *run, struct informer *informer);

/* What is kept of one object, and an object with that of all in a namespace, by key. The namespace
 * "" has those that are in none. Both are borrowed until the loop next runs, and NULL if there is
 * nothing or the informer is not current. */
json_t *informer_get(const struct informer *informer, const char *key);
json_t *informer_list(const struct informer *informer, const char *namespace);
