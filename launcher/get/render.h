/* What the clusters answered, as one text that is safe to print on a terminal. */
#pragma once

#include "launcher/get/fetch.h"

/* Where an object's cluster is named in JSON and YAML. */
#define CLUSTER_ANNOTATION "davit/cluster"

struct table_style {
    bool is_wide;
    bool has_header;
    bool has_namespace;
};

/* The servers' own tables, with their columns joined by name. "" if there is no row. */
const char *render_table(struct arena *arena, const struct sources *sources,
                         struct table_style style);

/* "deployment.apps/web", a line each. */
const char *render_names(struct arena *arena, const struct sources *sources);

/* A new List of all the objects. */
json_t *render_list(const struct sources *sources);
