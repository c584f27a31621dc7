/* Creates the SCCs, cluster roles and bindings that guards need. One that exists is left as it is.
 */
#pragma once

#include "hooks/common/hook.h"

struct installer;

/* Free it when the hook stops. */
struct installer *installer_new(struct hook *hook);
void installer_free(struct installer *installer);

/* A step of the hook's run, which takes over the array. A role or a binding is made only once in a
 * hook's life, and one that the server refuses gets a notice, and is tried again later. */
void installer_create(struct installer *installer, json_t *objects, struct hook_step next);
