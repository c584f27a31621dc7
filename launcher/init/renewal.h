/* Reissues the certificates of a folder that `init` made. Each keeps its key and its names, so one
 * rename replaces it, and a running server never sees a certificate beside the wrong key. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

/* `hosts` are added to the serving certificate. Lists the files that it wrote in `renewed`. One
 * that is gone, or that someone else issued, gets a warning and is left. */
bool renewal_run(struct arena *arena, const char *folder, const struct texts *hosts,
                 struct texts *renewed, struct error *err);
