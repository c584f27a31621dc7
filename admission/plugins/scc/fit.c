#include "admission/plugins/scc/fit.h"

#include "admission/plugins/scc/strategies.h"
#include "lib/base/json.h"

void fit_compute(struct fit *fit)
{
    fit->pod_changes = json_object();
    fit->container_changes = json_array();
    struct security_context pod = {.fit = fit,
                                   .given = json_at(fit->pod->object, "spec.securityContext"),
                                   .changes = fit->pod_changes};
    strategy_groups(&pod);
    strategy_pod_seccomp(&pod);
    strategy_selinux(&pod);
    strategy_pod_host(&pod);
    FOR_EACH(each, &fit->pod->containers) {
        if (fit->unlisted > 0)
            break;
        struct security_context container = {
            fit, &pod, each, json_at(each->object, "securityContext"), json_object()};
        json_array_append_new(fit->container_changes, container.changes);
        strategy_user(&container);
        strategy_selinux(&container);
        strategy_container_seccomp(&container);
        strategy_privileges(&container);
        strategy_container_host(&container);
    }
}

bool fit_has_violations(const struct fit *fit)
{
    return fit->count + fit->unlisted > 0;
}

static bool has_changes(const struct fit *fit, bool counts_ephemeral)
{
    const struct pod_containers *containers = &fit->pod->containers;
    for (size_t i = 0; i < containers->count; i++)
        if ((counts_ephemeral || !containers->items[i].is_ephemeral) &&
            json_object_size(json_array_get(fit->container_changes, i)) > 0)
            return true;
    return fit->seccomp_annotation || json_object_size(fit->pod_changes) > 0;
}

bool fit_changes_anything(const struct fit *fit)
{
    return has_changes(fit, true);
}

bool fit_changes_lasting_parts(const struct fit *fit)
{
    return has_changes(fit, false);
}

static void apply_changes(json_t *owner, json_t *changes)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(changes, key, value) {
        json_t *context = json_open_object(owner, "securityContext");
        if (json_is_null(value))
            json_object_del(context, key);
        else
            json_object_set(context, key, value);
    }
}

void fit_apply(const struct fit *fit)
{
    json_t *pod = fit->pod->object;
    if (fit->seccomp_annotation)
        pod_annotate(pod, SECCOMP_POD_ANNOTATION, fit->seccomp_annotation);
    apply_changes(json_open_object(pod, "spec"), fit->pod_changes);
    for (size_t i = 0; i < fit->pod->containers.count; i++)
        apply_changes(fit->pod->containers.items[i].object,
                      json_array_get(fit->container_changes, i));
}

void fit_clear(struct fit *fit)
{
    json_decref(fit->pod_changes);
    json_decref(fit->container_changes);
    arena_clear(&fit->arena);
    *fit = (struct fit){0};
}
