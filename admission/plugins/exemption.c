#include "admission/plugins/exemption.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

/* kube-apiserver keeps the first label equal to the namespace's name. */
static const struct term {
    enum exemption from;
    const char *label;
    const char *values[7];
} terms[] = {
    {EXEMPT_PLATFORM,
     "kubernetes.io/metadata.name",
     {"default", "kube-public", "kube-system", "openshift", "openshift-infra", "openshift-node"}},
    {EXEMPT_PLATFORM, "openshift.io/run-level", {"0", "1"}},
    {EXEMPT_OPTED_OUT, "security.openshift.io/disable-securitycontextconstraints", {"true"}},
};

static const char *const *values_of(const struct term *term, enum exemption exemption)
{
    return term->values + (exemption < EXEMPT_SYSTEM && text_equal(term->values[0], "default"));
}

static bool covers(const struct term *term, enum exemption exemption, const char *value)
{
    for (const char *const *each = values_of(term, exemption); *each && exemption >= term->from;
         each++)
        if (text_equal(*each, value))
            return true;
    return false;
}

bool exemption_covers_name(enum exemption exemption, const char *namespace)
{
    return covers(&terms[0], exemption, namespace);
}

bool exemption_covers_labels(enum exemption exemption, const json_t *labels)
{
    for (size_t i = 1; i < COUNT_OF(terms); i++)
        if (covers(&terms[i], exemption,
                   json_string_value(json_object_get(labels, terms[i].label))))
            return true;
    return false;
}

json_t *exemption_make_selector(enum exemption exemption)
{
    json_auto_t *expressions = json_array();
    for (size_t i = 0; i < COUNT_OF(terms) && exemption >= terms[i].from; i++) {
        json_t *values = json_array();
        for (const char *const *each = values_of(&terms[i], exemption); *each; each++)
            json_array_append_new(values, json_string(*each));
        json_array_append_new(expressions, json_pack("{s:s, s:s, s:o}", "key", terms[i].label,
                                                     "operator", "NotIn", "values", values));
    }
    return json_pack("{s:O*}", "matchExpressions", exemption == EXEMPT_NONE ? NULL : expressions);
}
