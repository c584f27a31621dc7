/* Has kubectl build a kustomization. */
#pragma once

#include "launcher/prepare/binaries.h"

/* Blocks. `*manifests` is YAML. */
bool kustomize_build(struct arena *arena, const struct binary_settings *binaries,
                     const char *folder, const char **manifests, struct error *err);
