/* Gathers what `davit admit` is to judge, from files, folders, kustomizations and charts. */
#pragma once

#include "launcher/admit/expansion.h"
#include "launcher/prepare/render.h"

struct input_settings {
    struct texts paths;
    struct expansion_settings expansion;
    const struct binary_settings *binaries;
    struct chart_settings chart;
};

/* Kustomizations are often alternatives to each other, so what one grants must not count for
 * another. */
struct input {
    struct manifests common; /* with the problems and warnings of all */
    struct {
        struct manifests *items;
        size_t count;
    } overlays; /* none, or at least two */
};

/* It fails if a path is not there, or the input is empty or too large. */
bool input_read(struct arena *arena, const struct input_settings *settings, struct input *input,
                struct error *err);
