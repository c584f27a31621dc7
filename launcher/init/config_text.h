/* The text of a new cluster's config. */
#pragma once

#include "launcher/init/scaffold.h"

/* `url` is the server's public one. */
const char *config_text_make(struct arena *arena, const struct scaffold_request *request,
                             const char *url);
