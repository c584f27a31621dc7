/* Makes sure of fixed objects, such as roles and the standard SCCs: of each once in the hook's
 * life, and again when it is asked to. */
#pragma once

#include "hooks/common/ensure.h"

struct installer_type {
    want_function *want; /* its context is the fixed object */
    /* Finds a stored object, or NULL, that `want` cannot mend, which gets a notice. May be NULL. */
    bool (*check)(const json_t *stored, const json_t *fixed, struct error *err);
    bool must_create; /* the hook fails if one is missing, and the server refuses it */
};

struct installer;

/* Borrows the type. The hook owns the installer. */
struct installer *installer_new(struct hook *hook, const struct installer_type *type);

/* Queues those of an array of objects that are new to it, or have changed. */
void installer_add(struct installer *installer, const json_t *objects);

/* Queues that one again, if it is one of its objects. */
void installer_redo(struct installer *installer, const char *kind, const char *name);

/* A step of the hook's run, which is done when all that has been queued is. */
bool installer_await(struct task *run, struct installer *installer);
