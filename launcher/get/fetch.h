/* Asks all the clusters at once, within one time limit. It sends nothing but GET. */
#pragma once

#include "lib/kube/discovery.h"
#include "lib/kube/kubeconfig.h"

/* One cluster that `davit get` asks, and what it answered. */

struct get_source {
    const char *name;
    struct kubeconfig_context access;
    const char *failure; /* NULL if all went well */
    bool lacks_object;   /* the failure is only that it has no object of that name */
    const struct resource *resource;
    const char *namespace; /* the one namespace that it was asked for, or NULL */
    json_t *pages;         /* owned */
};

/* Which of a Karmada control plane and its members are asked. */
enum scope {
    SCOPE_HUB,
    SCOPE_MEMBERS,
    SCOPE_ALL,
    SCOPE_NONE, /* there is no hub */
};

/* In the order in which they are shown. */
struct sources {
    struct get_source **items;
    size_t count;
};

#define AUTO_SOURCES CLEANUP(sources_clear)

struct get_source *sources_add(struct arena *arena, struct sources *sources, const char *name);
void sources_clear(struct sources *sources);

struct query {
    const char *type;
    const char *name; /* these three may be NULL */
    const char *namespace;
    const char *selector;
    bool all_namespaces;
    bool as_table;
    enum scope scope;
    struct texts members; /* of a hub; none for all of them */
    int64_t timeout_ms;   /* 0 for none */
};

/* Gives each source its pages or its failure. With a scope, the one source is a Karmada control
 * plane: its members are added. */
bool fetch_run(struct arena *arena, struct query query, struct sources *sources, struct error *err);
