/* The guards that keep what a cluster cannot rebuild from being deleted. */
#include "admission/plugins/guard.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

/* The deletion of a collection names no object, but comes once with each. */
static bool deletes(const struct guard_call *call, const char *name)
{
    const struct guard_request *request = call->request;
    return text_equal(
        *request->name ? request->name : json_text_at(request->old_object, "metadata.name"), name);
}

static enum verdict keep(struct guard_call *call, const char *name)
{
    if (!deletes(call, name))
        return VERDICT_ALLOW;
    return guard_forbid(call, "deleting required %s.%s resource, named %s, is not allowed",
                        call->request->resource, call->request->group, name);
}

static enum verdict validate_configuration(struct guard_call *call)
{
    const char *resource = call->request->resource;
    if (text_equal(resource, "clusteroperators"))
        return VERDICT_ALLOW;
    return keep(call, text_equal(resource, "clusterversions") ? "version" : "cluster");
}

static enum verdict validate_operator(struct guard_call *call)
{
    return keep(call, "cluster");
}

static enum verdict validate_namespace(struct guard_call *call)
{
    static const char *const names[] = {"openshift-cluster-version", "openshift-config",
                                        "openshift-config-managed", "openshift-machine-api"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (deletes(call, names[i]))
            return guard_forbid(call, "this namespace may not be deleted");
    return VERDICT_ALLOW;
}

const struct guard configuration_deletion_guard = {
    .name = "DenyDeleteClusterConfiguration",
    .rules = (const struct guard_rule[]){{"config.openshift.io", "*", OPERATION_DELETE}, {0}},
    .validate = validate_configuration,
};

const struct guard operator_deletion_guard = {
    .name = "DenyDeleteClusterOperators",
    .rules =
        (const struct guard_rule[]){{"operator.openshift.io", "storages", OPERATION_DELETE}, {0}},
    .validate = validate_operator,
};

const struct guard namespace_deletion_guard = {
    .name = "DenyDeleteClusterNamespaces",
    .rules = (const struct guard_rule[]){{"", "namespaces", OPERATION_DELETE}, {0}},
    .validate = validate_namespace,
};
