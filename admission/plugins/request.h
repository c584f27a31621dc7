/* The request that a guard judges. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <jansson.h>

#define PROJECT_GROUP "project.openshift.io"

/* Bits, so that a rule can name several. */
enum operation {
    OPERATION_CREATE = 1 << 0,
    OPERATION_UPDATE = 1 << 1,
    OPERATION_DELETE = 1 << 2,
    OPERATION_CONNECT = 1 << 3,
};

/* It borrows all that it points to. A text that is absent is "". */
struct guard_request {
    enum operation operation;
    const char *group;
    const char *resource;
    const char *subresource;
    const char *namespace;
    const char *name;
    json_t *user; /* a UserInfo */
    json_t *object;
    json_t *old_object;
};

/* `review` is the `request` of an AdmissionReview. */
bool guard_request_read(const json_t *review, struct guard_request *request, struct error *err);

/* The project that a SubjectAccessReview's `spec` names without a namespace, or NULL. */
const char *access_review_project(const json_t *spec);

/* Reads such a `spec`, which becomes the object. As in OpenShift, a project is in the namespace of
 * its own name. */
bool guard_request_read_access(json_t *spec, struct guard_request *request, struct error *err);

/* "CREATE" and so on. */
const char *operation_name(enum operation operation);
