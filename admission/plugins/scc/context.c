#include "admission/plugins/scc/context.h"

#include <string.h>

json_t *context_get(const struct security_context *context, const char *key)
{
    json_t *changed = json_object_get(context->changes, key);
    json_t *value = changed ? changed : json_object_get(context->given, key);
    return json_is_null(value) ? NULL : value;
}

json_t *context_get_effective(const struct security_context *context, const char *key)
{
    json_t *value = context_get(context, key);
    return value || !context->pod ? value : context_get(context->pod, key);
}

void context_set(const struct security_context *context, const char *key, json_t *value)
{
    json_auto_t *owned = value;
    const json_t *present = context_get(context, key);
    if (value != present && !json_equal(value, present))
        json_object_set(context->changes, key, owned ? owned : json_null());
}

const char *context_field(const struct security_context *context, const char *key)
{
    struct arena *arena = &context->fit->arena;
    const char *top = arena_slice(arena, key, strcspn(key, ".["));
    bool is_pods = !context->pod || (!context_get(context, top) && context_get(context->pod, top));
    return is_pods
               ? arena_format(arena, "spec.securityContext.%s", key)
               : arena_format(arena, "spec.%s.securityContext.%s", context->container->path, key);
}

void context_reject(const struct security_context *context, const char *key, const char *error,
                    const char *remedy)
{
    struct fit *fit = context->fit;
    if (fit_is_full(fit))
        return;
    const char *owner = context->pod ? context->container->path : "spec.securityContext";
    fit_add_violation(fit, (struct violation){arena_format(&fit->arena, ".%s.%s", owner, key),
                                              error, context_field(context, key), remedy});
}

void fit_add_violation(struct fit *fit, struct violation violation)
{
    if (!fit_is_full(fit))
        LIST_APPEND(&fit->arena, fit, violation);
}

bool fit_is_full(struct fit *fit)
{
    bool is_full = fit->is_brief || fit->count == FIT_MAX_VIOLATIONS;
    fit->unlisted += is_full;
    return is_full;
}
