/* What a container may do: privilege, escalation, capabilities, and writing to its root. */
#include "admission/plugins/guard.h"
#include "admission/plugins/scc/strategies.h"
#include "lib/base/json.h"

static json_t *list_or_nothing(json_t *set)
{
    return json_object_size(set) > 0 ? json_sorted_keys(set) : NULL;
}

/* The lists keep their order unless something must be added to one. */
static void add_capabilities(const struct security_context *container)
{
    const struct scc *scc = container->fit->scc;
    const json_t *given = context_get(container, "capabilities");
    json_auto_t *added = json_set_of(json_at(given, "add"));
    json_auto_t *dropped = json_set_of(json_at(given, "drop"));
    size_t before = json_object_size(added) + json_object_size(dropped);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(scc->added_capabilities, name, value)
        if (!json_object_get(dropped, name))
            json_object_set(added, name, value);
    json_object_update(dropped, scc->dropped_capabilities);
    if (json_object_size(added) + json_object_size(dropped) > before)
        context_set(container, "capabilities",
                    json_pack("{s:o*, s:o*}", "add", list_or_nothing(added), "drop",
                              list_or_nothing(dropped)));
}

static void check_capabilities(const struct security_context *container)
{
    struct fit *fit = container->fit;
    struct arena *arena = &fit->arena;
    size_t index = 0;
    const json_t *added = NULL;
    if (json_object_get(fit->scc->allowed_capabilities, "*"))
        return;
    json_array_foreach(json_at(container->given, "capabilities.add"), index, added) {
        const char *name = json_is_string(added) ? json_string_value(added) : "";
        if (!json_object_get(fit->scc->allowed_capabilities, name) &&
            !json_object_get(fit->scc->added_capabilities, name) && !fit_is_full(fit))
            fit_add_violation(
                fit,
                (struct violation){
                    arena_format(arena, ".%s.capabilities.add", container->container->path),
                    field_invalid(arena, added, "capability may not be added"),
                    context_field(container, arena_format(arena, "capabilities.add[%zu]", index)),
                    "remove it"});
    }
}

static void set_escalation(const struct security_context *container)
{
    static const char key[] = "allowPrivilegeEscalation";
    const struct scc *scc = container->fit->scc;
    /* Kubernetes refuses either of these beside a false, and knows only this spelling. */
    bool always_escalates =
        json_is_true(context_get(container, "privileged")) ||
        json_array_has_text(json_at(context_get(container, "capabilities"), "add"),
                            "CAP_SYS_ADMIN");
    if (context_get(container, key))
        return;
    if (scc->default_escalation && !always_escalates)
        context_set(container, key, json_incref(scc->default_escalation));
    else if (!scc->allows_escalation)
        context_set(container, key, json_false());
}

static void forbid(const struct security_context *container, const char *key, bool forbidden,
                   const char *detail)
{
    const json_t *value = context_get(container, key);
    if (value == json_boolean(forbidden))
        context_reject(container, key, field_invalid(&container->fit->arena, value, detail),
                       forbidden ? "remove it, or set it to false"
                                 : "remove it, or set it to true");
}

void strategy_privileges(const struct security_context *container)
{
    const struct scc *scc = container->fit->scc;
    add_capabilities(container);
    set_escalation(container);
    if (scc->requires_read_only_root && !context_get(container, "readOnlyRootFilesystem"))
        context_set(container, "readOnlyRootFilesystem", json_true());

    if (!scc->allows_privileged)
        forbid(container, "privileged", true, "Privileged containers are not allowed");
    check_capabilities(container);
    if (scc->requires_read_only_root)
        forbid(container, "readOnlyRootFilesystem", false,
               "ReadOnlyRootFilesystem must be set to true");
    if (!scc->allows_escalation)
        forbid(container, "allowPrivilegeEscalation", true,
               "Allowing privilege escalation for containers is not allowed");
}
