/* Applies manifests by server-side apply, as the last part of a hook's run: namespaces first, then
 * CRDs, and the rest once those CRDs are served. What is done is not done again by a later run. */
#pragma once

#include "hooks/common/hook.h"

/* The caller sets `hook` and zeroes the rest. It must not move while in use. */
struct applier {
    struct hook *hook;
    struct arena arena;
    struct {
        struct apply_task *items;
        size_t count;
    } tasks;
    size_t next;
    json_t *resources; /* what discovery said in this run, by group and version */
    char *failure;     /* the first in this run that was not an object's own fault */
    bool is_waiting;   /* for a CRD to be served */
    struct api_call call;
};

void applier_load(struct applier *applier, const struct manifests *manifests);

/* Works through what is left, and then ends the hook's run. */
void applier_run(struct applier *applier);

void applier_clear(struct applier *applier);
