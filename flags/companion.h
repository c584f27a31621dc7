/* The two programs that may run beside kube-apiserver. Each has a plan of its own, which is made
 * from the same config and held against its own binary. */
#pragma once

#include "flags/plan.h"

#define COMPANION_KUBECONFIG "kubeconfig"
#define COMPANION_CERTIFICATE "serving.pem"
#define COMPANION_SCHEDULER_CONFIG "scheduler.json"

/* The name under which davit asks for a companion's health. */
#define COMPANION_SERVER_NAME "companion.davit.invalid"

/* Such as "kube-scheduler", and the user "system:kube-scheduler". */
const char *companion_program(enum companion_kind kind);
const char *companion_user(enum companion_kind kind);

/* Plans it from the finished plan of kube-apiserver. Its findings are its own until it is added. */
struct plan *companion_plan(const struct plan *server, enum companion_kind kind,
                            const struct capabilities *binary);
void companion_add(struct plan *server, enum companion_kind kind, struct plan *companion);
