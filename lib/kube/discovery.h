/* Asks a server which resources it serves, and gives their paths. */
#pragma once

#include "lib/kube/api.h"

struct resource {
    const char *api_version; /* "apps/v1", or "v1" */
    const char *group;       /* "" for the core */
    const char *version;
    const char *plural;
    const char *singular;
    const char *kind;
    struct texts short_names;
    bool is_namespaced;
    bool can_list;
    bool can_watch;
};

/* In the server's order of preference, and without subresources. */
struct resources {
    struct resource *items;
    size_t count;
};

/* A version that the server names, but whose resources it could not give. */
struct unreadable_version {
    const char *api_version;
    const char *failure;
    int status;
};

/* The caller fills the first part and zeroes the rest. It must not move while in use. It asks one
 * question at a time, and each answer is added to the lists, which live in the arena. */
struct discovery {
    struct arena *arena;
    struct api api;
    int timeout_ms; /* 0 for the default */
    /* Called once for each question, with the server's reply to it. May ask the next. */
    void (*on_answer)(const struct api_reply *reply, void *context);
    void *context;

    struct resources resources;
    struct {
        struct unreadable_version *items;
        size_t count;
    } unreadable;

    const char *api_version;
    struct api_call call;
    struct {
        struct version_request *items;
        size_t count;
    } requests;
    size_t sent;
    size_t answered;
};

/* Asks for the resources of one version, such as "v1" or "apps/v1". The reply's status is 404 if
 * there is no such version, and 503 if its aggregated server is down. */
void discovery_ask_version(struct discovery *discovery, const char *api_version);

/* The same in two halves, for a caller that sends the request itself. The second needs only the
 * arena, and borrows the text. */
const char *discovery_version_path(struct arena *arena, const char *api_version);
void discovery_add_version(struct discovery *discovery, const char *api_version,
                           const json_t *list);

/* These ask for every version of one group ("" for the core), and of all groups but the core. A
 * version that fails is added to `unreadable`, and does not fail the question. */
void discovery_ask_group(struct discovery *discovery, const char *group);
void discovery_ask_named_groups(struct discovery *discovery);

/* Drops the question, if there is one. Call it before clearing the arena. */
void discovery_cancel(struct discovery *discovery);

/* Whether, after this answer, a resource that is not found may exist all the same. */
bool discovery_has_gaps(const struct discovery *discovery, const struct api_reply *reply);

/* NULL if no answer so far has it. A later answer may move what these return. */
const struct resource *discovery_find_kind(const struct discovery *discovery,
                                           const char *api_version, const char *kind);
const struct resource *discovery_find_plural(const struct discovery *discovery, const char *group,
                                             const char *plural);

/* `namespace` is NULL for all namespaces, and is ignored for a resource that has none. `name` is
 * NULL for the collection. */
const char *resource_path(struct arena *arena, const struct resource *resource,
                          const char *namespace, const char *name);
