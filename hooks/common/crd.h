/* Installs a CustomResourceDefinition that a hook needs. It updates one that an older davit made,
 * and leaves a user's own as it is. */
#pragma once

#include "hooks/common/hook.h"

struct crd;

/* The hook owns it. */
struct crd *crd_new(struct hook *hook, const char *yaml);

/* The groups whose APIServices are pinned, as in admission/plugins/local_apiservices.h. */
unsigned crd_pinned_groups(const struct hook_context *context);

/* A step of the hook's run, which is done once the CRD is established. From then on, a change to
 * the CRD wakes the hook, and an APIService that hides it and will not be pinned gets a notice. */
bool crd_ensure(struct task *run, struct crd *crd);

/* The same for a kind that davit can do without, and only once: nothing wakes the hook. It installs
 * nothing if an APIService, another's CRD or the user's manifests serve the kind, or will. */
bool crd_offer(struct task *task, struct crd *crd);

/* Whether the manifests have this APIService, and give it to another server. */
bool crd_is_served_elsewhere(const struct manifests *manifests, const char *apiservice);

/* A step of the hook's run that offers each of its type's `crds`. One that lists no versions gets a
 * v1 that stores anything. */
bool crd_await_offers(struct task *run);

/* A step that reads an object of someone else's CRD, and never fails the task. `*object` is NULL if
 * it or the CRD does not exist, and `*failure` is NULL unless that cannot be told for now. */
bool crd_try_read(struct task *task, const char *crd, const char *path, const json_t **object,
                  const char **failure);
