/* LocalAPIServices: pins the APIServices that would hide a CRD which davit needs. */
#include "admission/plugins/local_apiservices.h"

#include "admission/plugins/guard.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

enum shared_group shared_group_find(const char *group)
{
    if (text_equal(group, "authorization.openshift.io"))
        return SHARED_AUTHORIZATION;
    if (text_equal(group, "quota.openshift.io"))
        return SHARED_QUOTA;
    return text_equal(group, "security.openshift.io") ? SHARED_SECURITY : SHARED_NONE;
}

enum shared_group shared_group_of_apiservice(const char *name)
{
    return shared_group_find(text_after(name, "v1."));
}

/* The spec is the one that kube-apiserver writes for a CRD. It would undo any other. */
bool shared_group_pin(json_t *apiservice, unsigned groups)
{
    const char *name = json_text_at(apiservice, "metadata.name");
    if (!(shared_group_of_apiservice(name) & groups) ||
        !json_is_object(json_at(apiservice, "spec.service")))
        return false;
    json_object_set_new(apiservice, "spec",
                        json_pack("{s:s, s:s, s:i, s:i}", "group", text_after(name, "v1."),
                                  "version", "v1", "groupPriorityMinimum", 1000, "versionPriority",
                                  100));
    return true;
}

static enum verdict mutate(struct guard_call *call)
{
    shared_group_pin(call->object, call->facts->pinned_groups);
    return VERDICT_ALLOW;
}

const struct guard local_apiservices_guard = {
    .name = "LocalAPIServices",
    .rules =
        (const struct guard_rule[]){
            {"apiregistration.k8s.io", "apiservices", OPERATION_CREATE | OPERATION_UPDATE}, {0}},
    .mutate = mutate,
};
