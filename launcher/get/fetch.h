/* Asks all the clusters at once, within one time limit. It sends nothing but GET. */
#pragma once

#include "launcher/get/source.h"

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
