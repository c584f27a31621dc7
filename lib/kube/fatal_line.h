/* Picks, from all that kube-apiserver, etcd or HAProxy prints, the line that says why it gave up.
 */
#pragma once

#include <stdbool.h>

enum fatal_line_rank {
    LINE_NONE,
    LINE_ORDINARY, /* only the latest line */
    LINE_FATAL,    /* the program's own verdict; the first one stands, as the rest follow from it */
};

/* Starts zeroed. */
struct fatal_line {
    char text[1024];
    enum fatal_line_rank rank;
    bool continues; /* inside a message of several lines */
};

void fatal_line_scan(struct fatal_line *found, const char *line);
