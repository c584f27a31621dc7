/* Follows all that needs something of the service CA, and runs a task for each object. Of an object
 * it keeps only the name and the version, and only if the object is its business. */
#pragma once

#include "hooks/common/informer.h"
#include "lib/net/pki.h"

struct workers;

/* The hook owns them. They do nothing while `may_work` is false, and what they drop meanwhile is
 * made up for by the next restart. */
struct workers *workers_new(struct hook *hook, bool (*may_work)(struct hook *hook));

/* Looks at every object anew, with a copy of this authority. With NULL, it only makes sure that
 * each namespace has its ConfigMap. */
void workers_restart(struct workers *workers, const struct identity *authority);

/* They follow nothing until the next restart. */
void workers_stop(struct workers *workers);

/* A step of the hook's run, which is done when each object has been served or has a notice. */
bool workers_await(struct task *run, struct workers *workers);
