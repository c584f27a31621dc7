/* Stands in for OpenShift's router in a test cluster: it gives each Route a status, and routes no
 * traffic. */
#pragma once

#include "hooks/common/hook.h"

struct router;

/* The hook owns it. */
struct router *router_new(struct hook *hook);

/* It starts out off. */
void router_switch(struct router *router, bool is_on);
