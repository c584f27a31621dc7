/* The parts of an SCC. Each sets its defaults in a context, and then checks it. */
#pragma once

#include "admission/plugins/scc/context.h"

/* In identity.c. */
void strategy_groups(const struct security_context *pod);
void strategy_user(const struct security_context *container);
void strategy_selinux(const struct security_context *context);

/* In seccomp.c. */
void strategy_pod_seccomp(const struct security_context *pod);
void strategy_container_seccomp(const struct security_context *container);

/* In privileges.c. */
void strategy_privileges(const struct security_context *container);

/* In host.c. */
void strategy_pod_host(const struct security_context *pod);
void strategy_container_host(const struct security_context *container);
