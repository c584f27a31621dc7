/* What kube-controller-manager and kube-scheduler need of this machine. */
#pragma once

#include "flags/plan.h"

/* The findings go to kube-apiserver's plan. */
void preflight_check_companion(struct plan *server, struct plan *companion);
