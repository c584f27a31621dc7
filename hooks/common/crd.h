/* Installs a CustomResourceDefinition that a hook needs, unless the cluster has one of that name.
 */
#pragma once

#include "hooks/common/hook.h"

struct crd_type {
    const char *name;        /* "plural.group" */
    const char *api_service; /* "version.group"; NULL if another type of the hook's names it */
    const char *objects;     /* what messages call them */
    const char *alternative; /* to deleting an APIService that hides it */
    json_t *(*make)(void);   /* returns a new reference */
};

struct crd_installer;

/* Borrows the type. Free it when the hook stops. */
struct crd_installer *crd_installer_new(struct hook *hook, const struct crd_type *type);

/* A step of the hook's run: it carries on with `next` once the CRD is established, or else ends the
 * run. From the first time that it carries on, a change to the CRD wakes the hook, and an
 * APIService that hides the CRD gets a notice. */
void crd_installer_run(struct crd_installer *installer, struct hook_step next);

void crd_installer_free(struct crd_installer *installer);
