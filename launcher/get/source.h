/* One cluster that `davit get` asks, and what it answered. */
#pragma once

#include "lib/kube/catalog.h"
#include "lib/kube/kubeconfig.h"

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
