/* Characters that come with text pasted from a web page or a word processor: they look like ASCII,
 * or like nothing, and so a message must name them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lookalike {
    const char *name; /* such as "a no-break space (U+00A0)"; NULL if there is none */
    size_t offset;
    size_t length;
    bool is_blank;
};

/* The first one in the text's first `length` bytes. */
struct lookalike lookalike_find(const char *text, size_t length);
