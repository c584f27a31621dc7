/* Moves kube-apiserver behind the front door, and makes it believe the door about who is asking. */
#pragma once

#include "flags/plan.h"

#define DOOR_NAME "davit-front-door"
#define DOOR_AUTHORITIES "request-header-ca.crt" /* in the runtime folder */
#define DOOR_PRIVATE_NETWORK "127.77.0.0/16"

/* After the flags have been vetted, since it rewrites some. */
void door_plan(struct plan *plan);
