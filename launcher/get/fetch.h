/* Asks all the clusters at once, within one time limit. It sends nothing but GET. */
#pragma once

#include "launcher/cli/options.h"
#include "launcher/get/source.h"

struct query {
    const char *type;
    const char *name; /* or NULL */
    bool as_table;
};

/* Gives each source its pages or its failure. With --scope, the one source is a Karmada control
 * plane: its members are added. */
bool fetch_run(struct arena *arena, const struct options *options, struct query query,
               struct sources *sources, struct error *err);
