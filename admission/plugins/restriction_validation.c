/* ValidateRoleBindingRestriction: one that could never match is refused when it is written, and not
 * when it stops someone's RoleBinding. */
#include "admission/plugins/guard.h"
#include "admission/plugins/subject_bindings.h"
#include "lib/base/json.h"
#include "lib/kube/selector.h"

static const char *check_terms(struct arena *arena, json_t *terms)
{
    size_t count = 0;
    const char *key = NULL;
    json_t *list = NULL;
    struct error err;
    json_object_foreach(terms, key, list)
        count += json_array_size(list);
    for (size_t i = 0; i < json_array_size(json_at(terms, "labels")); i++)
        if (!selector_check(json_array_get(json_at(terms, "labels"), i), &err))
            return arena_format(arena, "Invalid value: labels[%zu]: %s", i, err.text);
    return count > 0 ? NULL : "Required value: must name at least one subject or selector";
}

static enum verdict validate(struct guard_call *call)
{
    json_t *spec = json_at(call->object, "spec");
    const char *problem = NULL;
    const char *key = NULL;
    json_t *terms = NULL;
    size_t kinds = 0;
    json_object_foreach(spec, key, terms) {
        kinds += json_is_object(terms);
        const char *own = json_is_object(terms) ? check_terms(call->arena, terms) : NULL;
        if (own)
            problem = arena_format(call->arena, "spec.%s: %s", key, own);
    }
    if (kinds != 1)
        problem = "spec: Invalid value: must specify exactly one of userrestriction, "
                  "grouprestriction, or serviceaccountrestriction";
    return problem ? guard_reject_invalid(call, problem) : VERDICT_ALLOW;
}

const struct guard restriction_validation_guard = {
    .name = "ValidateRoleBindingRestriction",
    .follows = "RestrictSubjectBindings",
    .rules =
        (const struct guard_rule[]){
            {RESTRICTION_GROUP, RESTRICTION_PLURAL, OPERATION_CREATE | OPERATION_UPDATE}, {0}},
    .validate = validate,
};
