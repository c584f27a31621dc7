/* Checks what a Route asks the router to do to HTTP headers. */
#pragma once

#include "admission/plugins/route/faults.h"

/* `headers` is the Route's `spec.httpHeaders`, or NULL. Returns how many actions it has. */
size_t route_check_headers(struct faults *faults, const json_t *headers);
