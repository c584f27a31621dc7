/* RestrictSubjectBindings: in a namespace that has RoleBindingRestrictions, each new subject of a
 * RoleBinding must match one of them. ValidateRoleBindingRestriction checks the restrictions. */
#include "admission/plugins/guard.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/kube/selector.h"

#define RESTRICTION_GROUP "authorization.openshift.io"
#define RESTRICTION_PLURAL "rolebindingrestrictions"

/* Of two, the greater counts. */
enum match {
    MATCH_NO,
    MATCH_UNKNOWN,
    MATCH_YES,
};

static enum match either(enum match one, enum match other)
{
    return one > other ? one : other;
}

/* `plural` is "users" or "groups". */
static json_t *read_identity(struct guard_call *call, const char *plural, const char *name)
{
    return text_is_set(name) ? guard_read(call, "/apis/user.openshift.io/v1/%s/%s", plural,
                                          api_escape(call->arena, name))
                             : json_null();
}

static enum match match_labels(struct guard_call *call, const json_t *restriction,
                               const char *plural, const char *name)
{
    const json_t *selectors = json_at(restriction, "labels");
    const json_t *identity =
        json_array_size(selectors) > 0 ? read_identity(call, plural, name) : json_null();
    size_t index = 0;
    json_t *selector = NULL;
    struct error err;
    json_array_foreach(selectors, index, selector)
        if (json_is_object(identity) && selector_check(selector, &err) &&
            selector_matches(selector, json_at(identity, "metadata.labels")))
            return MATCH_YES;
    return identity ? MATCH_NO : MATCH_UNKNOWN;
}

static enum match match_user(struct guard_call *call, const json_t *restriction, const char *name)
{
    enum match match = MATCH_NO;
    size_t index = 0;
    const json_t *listed = NULL;
    if (json_array_has_text(json_at(restriction, "users"), name))
        return MATCH_YES;
    json_array_foreach(json_at(restriction, "groups"), index, listed) {
        const json_t *group = read_identity(call, "groups", json_string_value(listed));
        if (json_array_has_text(json_at(group, "users"), name))
            return MATCH_YES;
        match = either(match, group ? MATCH_NO : MATCH_UNKNOWN);
    }
    return either(match, match_labels(call, restriction, "users", name));
}

static const char *namespace_of(const struct guard_call *call, const json_t *account)
{
    const char *namespace = json_text_at(account, "namespace");
    return *namespace ? namespace : call->request->namespace;
}

static enum match match_account(const struct guard_call *call, const json_t *restriction,
                                const json_t *subject)
{
    const char *namespace = namespace_of(call, subject);
    size_t index = 0;
    const json_t *account = NULL;
    json_array_foreach(json_at(restriction, "serviceaccounts"), index, account)
        if (text_equal(json_text_at(account, "name"), json_text_at(subject, "name")) &&
            text_equal(namespace_of(call, account), namespace))
            return MATCH_YES;
    return json_array_has_text(json_at(restriction, "namespaces"), namespace) ? MATCH_YES
                                                                              : MATCH_NO;
}

/* The kind of subject that a restriction is about, with its `*terms`; or NULL if it has none. */
static const char *read_restriction(const json_t *restriction, const json_t **terms)
{
    static const char *const kinds[][2] = {{"User", "spec.userrestriction"},
                                           {"Group", "spec.grouprestriction"},
                                           {"ServiceAccount", "spec.serviceaccountrestriction"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *terms = json_at(restriction, kinds[i][1]);
        if (json_is_object(*terms))
            return kinds[i][0];
    }
    return NULL;
}

static enum match match_subject(struct guard_call *call, const json_t *restriction,
                                const json_t *subject)
{
    const json_t *terms = NULL;
    const char *kind = read_restriction(restriction, &terms);
    const char *name = json_text_at(subject, "name");
    if (!text_equal(kind, json_text_at(subject, "kind")))
        return MATCH_NO;
    if (text_equal(kind, "User"))
        return match_user(call, terms, name);
    if (text_equal(kind, "ServiceAccount"))
        return match_account(call, terms, subject);
    return json_array_has_text(json_at(terms, "groups"), name)
               ? MATCH_YES
               : match_labels(call, terms, "groups", name);
}

static const char *key_of(struct arena *arena, const json_t *subject)
{
    return arena_format(arena, "%s/%s/%s", json_text_at(subject, "kind"),
                        json_text_at(subject, "namespace"), json_text_at(subject, "name"));
}

struct indexes {
    size_t *items;
    size_t count;
};

static struct indexes find_new_subjects(const struct guard_call *call)
{
    json_auto_t *old = json_object();
    struct indexes new = {0};
    size_t index = 0;
    const json_t *subject = NULL;
    json_array_foreach(json_at(call->request->old_object, "subjects"), index, subject)
        json_object_set(old, key_of(call->arena, subject), json_true());
    json_array_foreach(json_at(call->object, "subjects"), index, subject)
        if (!json_object_get(old, key_of(call->arena, subject)))
            LIST_APPEND(call->arena, &new, index);
    return new;
}

static enum verdict check_subjects(struct guard_call *call, const struct indexes *new,
                                   const json_t *restrictions)
{
    struct texts errors = {0};
    FOR_EACH(index, new) {
        const json_t *subject = json_array_get(json_at(call->object, "subjects"), *index);
        enum match match = MATCH_NO;
        for (size_t i = 0; i < json_array_size(restrictions) && match != MATCH_YES; i++)
            match = either(match, match_subject(call, json_array_get(restrictions, i), subject));
        if (match == MATCH_UNKNOWN)
            return guard_wait(call, "users and groups could not be read");
        if (match == MATCH_YES)
            continue;
        if (errors.count == 0)
            call->field = arena_format(call->arena, "subjects[%zu]", *index);
        texts_add(call->arena, &errors,
                  arena_format(call->arena,
                               "rolebindings to %s \"%s\" are not allowed in project \"%s\"",
                               json_text_at(subject, "kind"), json_text_at(subject, "name"),
                               call->request->namespace));
    }
    return errors.count == 0 ? VERDICT_ALLOW
                             : guard_forbid(call, "%s", field_errors_join(call->arena, &errors));
}

static enum verdict validate(struct guard_call *call)
{
    struct indexes new = find_new_subjects(call);
    if (new.count == 0)
        return VERDICT_ALLOW;
    const json_t *list =
        guard_read(call, "/apis/" RESTRICTION_GROUP "/v1/namespaces/%s/" RESTRICTION_PLURAL,
                   api_escape(call->arena, call->request->namespace));
    if (!json_is_object(list))
        return guard_wait(call, "could not list rolebinding restrictions");
    const json_t *restrictions = json_at(list, "items");
    const json_t *terms = NULL;
    size_t index = 0;
    const json_t *restriction = NULL;
    json_array_foreach(restrictions, index, restriction)
        if (!read_restriction(restriction, &terms))
            return guard_forbid(call,
                                "RoleBindingRestriction %s is invalid: it must have one of "
                                "userrestriction, grouprestriction and serviceaccountrestriction",
                                json_text_at(restriction, "metadata.name"));
    return json_array_size(restrictions) > 0 ? check_subjects(call, &new, restrictions)
                                             : VERDICT_ALLOW;
}

const struct guard subject_bindings_guard = {
    .name = "RestrictSubjectBindings",
    .rules = (const struct guard_rule[]){{"rbac.authorization.k8s.io", "rolebindings",
                                          OPERATION_CREATE | OPERATION_UPDATE},
                                         {0}},
    .validate = validate,
};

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

/* One that could never match is refused when it is written, and not when it stops a RoleBinding. */
static enum verdict validate_restriction(struct guard_call *call)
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
    .validate = validate_restriction,
};
