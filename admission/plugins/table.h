/* The guards that davit enforces, in the order in which they run. To add one, write its file in
 * this folder and give it a row. */
#pragma once

#include "admission/plugins/guard.h"

/* The hook that enforces them. */
#define GUARDS_HOOK "openshift.io-guards"

/* Where a user's scopes are, among its extra attributes. */
#define SCOPES_KEY "scopes.authorization.openshift.io"

/* Where kube-apiserver asks about them, on the webhook's port, and under which name. */
#define AUTHORIZER_ROUTE "authorize"
#define AUTHORIZER_NAME "authorizer.davit.invalid"

#define GUARDS(ROW)                                                                                \
    ROW(GUARD_RESOURCE_OVERRIDE, resource_override_guard)                                          \
    ROW(GUARD_SUBJECT_BINDINGS, subject_bindings_guard)                                            \
    ROW(GUARD_RUN_ONCE, run_once_guard)                                                            \
    ROW(GUARD_NODE_CONSTRAINTS, node_constraints_guard)                                            \
    ROW(GUARD_NODE_ENVIRONMENT, node_environment_guard)                                            \
    ROW(GUARD_EXTERNAL_IPS, external_ips_guard)                                                    \
    ROW(GUARD_RESTRICTED_ENDPOINTS, restricted_endpoints_guard)                                    \
    ROW(GUARD_IMAGE_POLICY, image_policy_guard)                                                    \
    ROW(GUARD_SERVICE_CA, service_ca_guard)                                                        \
    ROW(GUARD_SCC, scc_guard)                                                                      \
    ROW(GUARD_SCC_EXEC, scc_exec_guard)                                                            \
    ROW(GUARD_SCC_DEFAULTS, scc_defaults_guard)                                                    \
    ROW(GUARD_SCC_VALIDATION, scc_validation_guard)                                                \
    ROW(GUARD_RESTRICTION_VALIDATION, restriction_validation_guard)                                \
    ROW(GUARD_ROUTE_HOST, route_host_guard)                                                        \
    ROW(GUARD_ROUTE_DEFAULTS, route_defaults_guard)                                                \
    ROW(GUARD_ROUTE_VALIDATION, route_validation_guard)                                            \
    ROW(GUARD_CSI_VOLUMES, csi_volumes_guard)                                                      \
    ROW(GUARD_CONFIGURATION_DELETION, configuration_deletion_guard)                                \
    ROW(GUARD_OPERATOR_DELETION, operator_deletion_guard)                                          \
    ROW(GUARD_NAMESPACE_DELETION, namespace_deletion_guard)                                        \
    ROW(GUARD_LOCAL_APISERVICES, local_apiservices_guard)                                          \
    ROW(GUARD_SCOPES, scopes_guard)                                                                \
    ROW(GUARD_PROJECT_ACCESS, project_access_guard)

#define GUARD_ID(id, guard) id,
enum guard_id {
    GUARDS(GUARD_ID) GUARD_COUNT
};

const struct guard *guard_of(enum guard_id id);

/* GUARD_COUNT if no guard has this name, which has no OpenShift prefix. */
enum guard_id guard_find(const char *name);

/* What a config makes of one guard. */
struct guard_entry {
    const char *state; /* "on", "off" or "waived" */
    const char *why;
    const void *settings;
    const struct guard_rule *rules; /* NULL for those of its row */
    const char *fingerprint;        /* differs whenever its settings do; NULL unless it acts */
};

struct guard_set {
    bool is_on[GUARD_COUNT]; /* and has anything to do */
    struct guard_entry entries[GUARD_COUNT];
    const struct scc_settings *sccs; /* NULL unless one that is on needs SCCs */
    int release;                     /* of OpenShift, whose standard SCCs are to be there */
    bool runs_service_ca;            /* davit may sign, and does not only follow OpenShift's own */
    bool judges_default;             /* that namespace stands for a user's project */
};

bool guard_set_is_empty(const struct guard_set *guards);
const struct guard_rule *guard_set_rules(const struct guard_set *guards, enum guard_id id);

/* A new array with each guard's name, its state and why. */
json_t *guard_set_to_json(const struct guard_set *guards);
