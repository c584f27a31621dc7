/* Removes the registration that cluster quota had to itself in release 0.2.0, once no replica of
 * that release can need it. Its calls are allowed as soon as ours bring the same requests. */
#pragma once

#include "hooks/webhook/replicas.h"

/* It starts zeroed. */
struct quota_migration {
    bool is_done;
};

void quota_migration_start(struct hook *hook);

/* A step of the hook's run. `certificate` is NULL if this davit has no webhook of its own. */
bool quota_migration_settle(struct task *run, struct quota_migration *migration,
                            struct replicas *replicas, const char *certificate);
