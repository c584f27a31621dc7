/* An embedded etcd with no clientCA would serve every Secret to whoever can reach it. On loopback,
 * davit gives it mutual TLS of its own. That needs one certificate, which is both ends' identity
 * and their only authority. It is kept in the data folder, so that any command can find it from the
 * config alone, and whoever can read it can read the data anyway. */
#pragma once

#include "flags/plan.h"

/* Changes the flags of etcd and kube-apiserver, or reports a port that it cannot protect. */
void etcd_protection_plan(struct plan *plan);

/* Makes that certificate, if the plan needs one and the data folder has none that suits. */
bool etcd_protection_install(const struct plan *plan, struct error *err);
