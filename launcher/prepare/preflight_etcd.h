/* The part of the preflight that is about the embedded etcd. */
#pragma once

#include "flags/plan.h"
#include "launcher/prepare/binaries.h"

/* Adds findings to the plan, and returns the etcd binary, or NULL if there is none. */
const char *preflight_check_etcd(struct plan *plan, const struct binary_settings *binaries);
