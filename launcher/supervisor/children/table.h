/* The programs that davit supervises. To add one, write its file in this folder and give it a row.
 */
#pragma once

#include "launcher/supervisor/children/type.h"

/* They stop in the reverse of this order, so each comes after those that it waits for. */
#define CHILD_TYPES(ROW)                                                                           \
    ROW(ROLE_ETCD, etcd_child)                                                                     \
    ROW(ROLE_HAPROXY, haproxy_child)                                                               \
    ROW(ROLE_APISERVER, apiserver_child)                                                           \
    ROW(ROLE_CONTROLLERS, controllers_child)                                                       \
    ROW(ROLE_SCHEDULER, scheduler_child)

#define CHILD_ROLE(role, type) role,
enum role {
    CHILD_TYPES(CHILD_ROLE)
    /* During a replacement: the new kube-apiserver, and then the old one. */
    ROLE_SPARE,
    ROLE_COUNT,
};

/* For sets of roles. */
#define ROLE_BIT(role) (1U << (role))
#define ALL_ROLES (~0U)

/* The spare's is kube-apiserver's. */
const struct child_type *child_type_of(enum role role);
