/* An image's name, as OpenShift takes it apart. */
#pragma once

#include "lib/base/arena.h"

#include <stdbool.h>

/* A part that is absent is "". No default is filled in, so "busybox" has no registry. */
struct image_reference {
    const char *registry;
    const char *digest;
};

bool image_reference_parse(struct arena *arena, const char *text,
                           struct image_reference *reference);
