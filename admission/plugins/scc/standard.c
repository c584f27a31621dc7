#include "admission/plugins/scc/standard.h"

#include "admission/plugins/scc/object.h"
#include "admission/plugins/scc/scc_bindings.yaml.h"
#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/standard_sccs.yaml.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#define ROLE_PREFIX "system:openshift:scc:"

/* From the release branches of cluster-kube-apiserver-operator. The YAML files have the newest. */
static const struct addition {
    const char *name; /* of an SCC, or of a type of volume */
    int release;
} additions[] = {
    {"ephemeral", 12}, {"csi", 13},           {"hostmount-anyuid-v2", 17},
    {"image", 20},     {"restricted-v3", 20}, {"nested-container", 20},
};

int scc_first_release(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(additions); i++)
        if (text_equal(additions[i].name, name))
            return additions[i].release;
    return 0;
}

json_t *scc_make_standard(int release)
{
    json_auto_t *newest = embedded_parse(standard_sccs_yaml);
    json_t *all = json_array();
    size_t index = 0;
    json_t *scc = NULL;
    json_array_foreach(newest, index, scc) {
        json_t *volumes = json_at(scc, "volumes");
        for (size_t i = json_array_size(volumes); i-- > 0;)
            if (scc_first_release(json_string_value(json_array_get(volumes, i))) > release)
                json_array_remove(volumes, i);
        scc_set_defaults(scc);
        if (scc_first_release(json_text_at(scc, "metadata.name")) <= release)
            json_array_append(all, scc);
    }
    return all;
}

static json_t *make_role(const char *scc)
{
    json_t *rule = json_pack("{s:[s], s:[s], s:[s], s:[s]}", "apiGroups", SCC_GROUP, "resources",
                             SCC_PLURAL, "resourceNames", scc, "verbs", "use");
    return json_pack("{s:s, s:s, s:{s:s+}, s:[o]}", "apiVersion", "rbac.authorization.k8s.io/v1",
                     "kind", "ClusterRole", "metadata", "name", ROLE_PREFIX, scc, "rules", rule);
}

json_t *scc_make_roles(int release, bool grants_restricted)
{
    json_auto_t *standard = scc_make_standard(release);
    json_auto_t *bindings = embedded_parse(scc_bindings_yaml);
    json_t *all = json_array();
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(standard, index, object)
        json_array_append_new(all, make_role(json_text_at(object, "metadata.name")));
    /* OpenShift has the role, but no such SCC. */
    json_array_append_new(all, make_role("hostmount"));
    json_array_foreach(bindings, index, object) {
        const char *scc = text_after(json_text_at(object, "roleRef.name"), ROLE_PREFIX);
        if (scc_first_release(scc) <= release &&
            (grants_restricted || !text_equal(scc, "restricted")))
            json_array_append(all, object);
    }
    return all;
}
