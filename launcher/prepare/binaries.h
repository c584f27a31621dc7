/* Finds the programs that davit runs. */
#pragma once

#include "launcher/cli/options.h"
#include "lib/base/error.h"

/* Each gives an absolute path, and never davit itself. */
bool binaries_find_apiserver(struct arena *arena, const struct options *options, const char **path,
                             struct error *err);
bool binaries_find_etcd(struct arena *arena, const struct options *options, const char **path,
                        struct error *err);
bool binaries_find_haproxy(struct arena *arena, const struct options *options, const char **path,
                           struct error *err);
