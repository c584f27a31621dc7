/* Pins the APIServices that were stored before LocalAPIServices could see them, and tells the log
 * what a pin costs. See admission/plugins/local_apiservices.h. */
#pragma once

#include "hooks/common/hook.h"

struct pins;

/* The hook owns it, and is woken when there is one to pin. */
struct pins *pins_new(struct hook *hook);

/* A step of the hook's run. */
bool pins_ensure(struct task *run, struct pins *pins);

/* This APIService has been pinned. Only the first call for each is logged. */
void pins_report(struct pins *pins, const char *name);
