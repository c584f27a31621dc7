/* Every option of every command. To add one, give it a row here and a member in `struct options`.
 */
#pragma once

#include "launcher/cli/options.h"

enum shape {
    SHAPE_SWITCH,   /* bool */
    SHAPE_TEXT,     /* const char *, the last one given */
    SHAPE_LIST,     /* struct texts, one for each time it is given */
    SHAPE_NAMES,    /* likewise, and split at commas */
    SHAPE_NUMBER,   /* int, from 1 to 65535 */
    SHAPE_NODES,    /* int, from 0 to MAX_NODES */
    SHAPE_STATUS,   /* int, from 1 to 255 */
    SHAPE_ADDRESS,  /* struct address, to listen on */
    SHAPE_CHOICE,   /* an enum, whose names are in the placeholder with bars between them */
    SHAPE_DURATION, /* int64_t, in milliseconds */
};

struct option {
    const char *name;
    char letter;
    unsigned group; /* of `enum takes`, and for a test cluster any of `enum option_trait` */
    enum shape shape;
    size_t offset;
    const char *variable;
    const char *placeholder;
    const char *help;
};

extern const struct option option_table[];
extern const size_t option_count;
extern const struct options option_defaults;
