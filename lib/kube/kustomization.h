/* Tells kustomize's own files, which are not objects to apply, from the manifests beside them. */
#pragma once

#include "lib/base/texts.h"

#include <stdbool.h>

/* What to do about a kustomization that was given as manifests. */
#define KUSTOMIZATION_REMEDY                                                                       \
    "to build it, give a test cluster --kustomize, or else use `kubectl kustomize`"

bool kustomization_is_named(const char *path);

/* Adds the paths that it gives as its resources, bases or components. Returns whether it is a
 * component itself. */
bool kustomization_list_inputs(struct arena *arena, const char *path, struct texts *inputs);

/* `entries` are the paths in one folder. If a kustomization is among them, returns its path, and
 * adds it and the files and folders that only serve it to `own`. Otherwise returns NULL. What
 * could not be read as it was meant goes to `warnings`. */
const char *kustomization_list_own(struct arena *arena, const struct texts *entries,
                                   struct texts *own, struct texts *warnings);
