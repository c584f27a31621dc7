/* Which clusters the options of `davit get` mean. */
#pragma once

#include "launcher/cli/options.h"
#include "launcher/get/source.h"

/* The names of --clusters, sorted, each once. */
struct texts targets_names(struct arena *arena, const struct options *options);

/* With --scope, it gives the hub alone. A name that is unknown or badly set up is a source that has
 * failed, so that the others still show. */
bool targets_choose(struct arena *arena, const struct options *options, struct sources *sources,
                    struct error *err);
