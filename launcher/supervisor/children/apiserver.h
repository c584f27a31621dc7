/* kube-apiserver. This is what a replacement needs to know beyond its child type. */
#pragma once

#include "flags/plan.h"

#include <stdint.h>

/* For a server that has been replaced: how long its last requests may take with its audit events
 * after them, and how long those events alone may. */
int64_t apiserver_drain_ms(const struct plan *plan);
int64_t apiserver_flush_ms(const struct plan *plan);
