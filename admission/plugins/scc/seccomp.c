/* Seccomp profiles. An SCC names them as the old annotations did, and those outrank the fields. */
#include "admission/plugins/scc/strategies.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define CONTAINER_PREFIX "container.seccomp.security.alpha.kubernetes.io/"

static bool is_runtime_default(const char *profile)
{
    return text_equal(profile, "runtime/default") || text_equal(profile, "docker/default");
}

static const char *profile_of_field(struct arena *arena, const json_t *field)
{
    const char *type = json_text_at(field, "type");
    if (text_equal(type, "Localhost") && json_at(field, "localhostProfile"))
        return arena_format(arena, "localhost/%s", json_text_at(field, "localhostProfile"));
    if (text_equal(type, "Unconfined"))
        return "unconfined";
    return text_equal(type, "RuntimeDefault") ? "runtime/default" : "";
}

/* NULL if the profile's name is malformed. */
static json_t *make_field(const char *profile)
{
    const char *file = text_after(profile, "localhost/");
    if (text_is_set(file))
        return json_pack("{s:s, s:s}", "type", "Localhost", "localhostProfile", file);
    if (text_equal(profile, "unconfined"))
        return json_pack("{s:s}", "type", "Unconfined");
    return is_runtime_default(profile) ? json_pack("{s:s}", "type", "RuntimeDefault") : NULL;
}

static bool is_allowed(const struct texts *allowed, const char *profile)
{
    FOR_EACH(each, allowed)
        if (text_equal(*each, "*") || text_equal(*each, profile) ||
            (is_runtime_default(*each) && is_runtime_default(profile)))
            return true;
    return allowed->count == 0 && *profile == '\0';
}

/* `source` is the annotation that the profile comes from, or NULL if it comes from a field. */
static void check(const struct security_context *context, const char *annotation,
                  const char *profile, const char *source)
{
    struct fit *fit = context->fit;
    struct arena *arena = &fit->arena;
    const struct texts *allowed = &fit->scc->seccomp_profiles;
    if (is_allowed(allowed, profile) || fit_is_full(fit))
        return;
    const char *choices = texts_join(arena, allowed, " ");
    struct violation violation = {
        .path = arena_format(arena, "metadata.annotations[%s]", annotation),
        .error = "Forbidden: seccomp may not be set",
        .field = source ? arena_format(arena, "metadata.annotations[%s]", source)
                        : context_field(context, "seccompProfile"),
        .remedy = "remove it",
    };
    if (allowed->count > 0) {
        violation.error = arena_format(
            arena, "Forbidden: %.300s is not an allowed seccomp profile. Valid values are [%s]",
            profile, choices);
        violation.remedy = arena_format(arena, "remove it, and %s is set", allowed->items[0]);
    }
    fit_add_violation(fit, violation);
}

static const char *first_named(const struct texts *allowed)
{
    FOR_EACH(each, allowed)
        if (!text_equal(*each, "*"))
            return *each;
    return "";
}

void strategy_pod_seccomp(const struct security_context *pod)
{
    struct fit *fit = pod->fit;
    const char *annotation = object_annotation(fit->pod->object, SECCOMP_POD_ANNOTATION);
    const json_t *field = context_get(pod, "seccompProfile");
    const char *profile = annotation;
    if (!text_is_set(annotation))
        profile =
            field ? profile_of_field(&fit->arena, field) : first_named(&fit->scc->seccomp_profiles);
    if (*profile)
        context_set(pod, "seccompProfile", make_field(profile));
    if (*profile && profile != annotation)
        fit->seccomp_annotation = profile;
    fit->pod_profile = profile_of_field(&fit->arena, context_get(pod, "seccompProfile"));
    check(pod, SECCOMP_POD_ANNOTATION, profile,
          text_is_set(annotation) ? SECCOMP_POD_ANNOTATION : NULL);
}

void strategy_container_seccomp(const struct security_context *container)
{
    struct fit *fit = container->fit;
    const char *key = arena_format(&fit->arena, CONTAINER_PREFIX "%s",
                                   json_text_at(container->container->object, "name"));
    const char *own = object_annotation(fit->pod->object, key);
    const char *pods = object_annotation(fit->pod->object, SECCOMP_POD_ANNOTATION);
    if (own)
        context_set(container, "seccompProfile", make_field(own));
    const json_t *field = own ? context_get(container, "seccompProfile")
                              : context_get_effective(container, "seccompProfile");
    bool is_from_pods = !own && !context_get(container, "seccompProfile") && text_is_set(pods);
    const char *profile = own;
    if (field && field == context_get(container->pod, "seccompProfile"))
        profile = fit->pod_profile; /* it can be long, and so is worked out only once */
    else if (field)
        profile = profile_of_field(&fit->arena, field);
    else if (!own)
        profile = fit->seccomp_annotation ? fit->seccomp_annotation : pods;
    const char *source = is_from_pods ? SECCOMP_POD_ANNOTATION : NULL;
    check(container, key, profile ? profile : "", own ? key : source);
}
