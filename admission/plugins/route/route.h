/* What the guards for Routes share with each other, with the router and with `davit admit`. */
#pragma once

#include "admission/plugins/table.h"

#define ROUTE_GROUP "route.openshift.io"
#define ROUTE_PLURAL "routes"
#define CUSTOM_HOST_RESOURCE ROUTE_PLURAL "/custom-host"

/* OpenShift's, for a config that names none. */
#define DEFAULT_ROUTE_DOMAIN "router.default.svc.cluster.local"

extern const struct guard_rule route_rules[];

/* The members of `spec.tls` that hold PEM text, up to a NULL. */
extern const char *const route_pem_fields[];

/* The settings of ValidateRoute, which has none in a cluster. */
struct route_validation {
    /* The Route is bound for OpenShift's own API server, which lacks a few rules that MicroShift's
     * CRD has, and its Secret may be made later. */
    bool is_offline;
};

/* The settings of RouteHostAssignment. */
struct host_assignment {
    const char *domain;
    /* An update without a host takes it away, as in MicroShift, and only its configs name the kind
     * of these settings. OpenShift's own API server keeps the host. */
    bool may_clear_host;
};

/* The domain of generated hosts. */
const char *route_domain(const struct guard_set *guards);

/* Whether some part between its dots is longer than DNS allows. */
bool route_has_long_label(const char *name);
