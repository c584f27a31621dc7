/* The namespaces that a guard or cluster quota leaves alone. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Each exempts all that the one before it does. */
enum exemption {
    EXEMPT_NONE,
    EXEMPT_PLATFORM,  /* the platform's own, by name or by run level */
    EXEMPT_SYSTEM,    /* also `default` */
    EXEMPT_OPTED_OUT, /* also those labelled to do without SCCs */
    EXEMPTION_COUNT,
};

bool exemption_covers_name(enum exemption exemption, const char *namespace);
bool exemption_covers_labels(enum exemption exemption, const json_t *labels);

/* A new label selector for the namespaces that are not exempt. */
json_t *exemption_make_selector(enum exemption exemption);
