/* kube-apiserver. This is what a replacement needs to know beyond its child type. */
#pragma once

#include "launcher/supervisor/children/type.h"

/* Leaves out the two checks that sleep for a second, and then make the bootstrap roles and priority
 * classes. It is for an etcd that has those already. */
extern const struct probe_paths apiserver_fast_probe;

#include <stdint.h>

/* For a server that has been replaced: how long its last requests may take with its audit events
 * after them, and how long those events alone may. */
int64_t apiserver_drain_ms(const struct plan *plan);
int64_t apiserver_flush_ms(const struct plan *plan);
