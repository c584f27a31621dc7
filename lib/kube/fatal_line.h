/* Picks, from all that kube-apiserver, etcd or HAProxy prints, the line that says why it gave up.
 */
#pragma once

#include <stdbool.h>

enum last_words_rank {
    WORDS_NONE,
    WORDS_ORDINARY, /* only the latest line */
    WORDS_FATAL, /* the program's own verdict; the first one stands, as the rest follow from it */
};

/* Starts zeroed. */
struct last_words {
    char text[1024];
    enum last_words_rank rank;
    bool continues; /* inside a message of several lines */
};

void last_words_hear(struct last_words *words, const char *line);
