/* Gives a test cluster the kinds that charts expect, and that nothing here acts on. They are three
 * hooks, so that a chart which owns the CRDs of one can skip it and keep the others. */
#include "hooks/common/crd.h"
#include "hooks/openshift/console_crds.yaml.h"
#include "hooks/openshift/developer_crds.yaml.h"
#include "hooks/openshift/monitoring_crds.yaml.h"

static bool reconcile(struct task *run)
{
    return crd_await_offers(run);
}

#define STORED_KINDS(hook_name, yaml)                                                              \
    {                                                                                              \
        .name = (hook_name), .after = AFTER_SERVING, .is_wanted = plan_simulates_openshift,        \
        .crds = (yaml), .reconcile = reconcile                                                     \
    }

const struct hook_type monitoring_kinds_hook =
    STORED_KINDS("monitoring.coreos.com-kinds", monitoring_crds_yaml);
const struct hook_type developer_kinds_hook =
    STORED_KINDS("openshift.io-developer-kinds", developer_crds_yaml);
const struct hook_type console_kinds_hook =
    STORED_KINDS("console.openshift.io-kinds", console_crds_yaml);
