/* What a cluster says of itself in the objects of config.openshift.io. */
#pragma once

#include "flags/plan.h"

/* OpenShift's default, for a config that names none. */
#define DEFAULT_POD_NETWORK "10.128.0.0/14"

struct description {
    int release; /* such as 21 for 4.21 */
    const char *server_url;
    const char *route_domain;
    struct texts pod_networks;
    struct texts service_networks;
    struct texts cors_origins;
    struct tls_policy tls;
    bool lists_ciphers; /* the config does */
};

struct description description_read(struct arena *arena, const struct plan *plan);

/* A new object that has each of those objects under its kind. */
json_t *description_to_objects(const struct description *description);
