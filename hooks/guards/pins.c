#include "hooks/guards/pins.h"

#include "admission/plugins/local_apiservices.h"
#include "hooks/common/crd.h"
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

struct pins {
    struct hook *hook;
    struct informer *apiservices; /* NULL until a group is pinned */
    unsigned reported;
};

static const char *describe_loss(enum shared_group group)
{
    if (group == SHARED_AUTHORIZATION)
        return "OpenShift's own roles, bindings and access reviews, which `oc adm policy who-can` "
               "needs, are not served; use RBAC's, and `oc auth can-i --as USER`";
    if (group == SHARED_SECURITY)
        return "the reviews that `oc policy scc-subject-review` and `scc-review` need are not "
               "served; use `oc create --dry-run=server --as USER`, or `davit admit`";
    return "its AppliedClusterResourceQuotas are davit's, which show only one namespace's share";
}

void pins_report(struct pins *pins, const char *name)
{
    enum shared_group group = shared_group_of_apiservice(name);
    if (group & ~pins->reported)
        log_info("APIService %s stays local, as kube-apiserver cannot split a group between its "
                 "CRDs and another server: %s",
                 name, describe_loss(group));
    pins->reported |= group;
}

static bool needs_pin(const struct pins *pins, const char *name, const json_t *kept)
{
    return json_is_object(json_at(kept, "service")) &&
           shared_group_of_apiservice(name) & crd_pinned_groups(pins->hook->context);
}

static void on_apiservice(const char *name, json_t *kept, void *context)
{
    const struct pins *pins = context;
    if (needs_pin(pins, name, kept))
        hook_wake(pins->hook, 0);
}

static json_t *want_pinned(const json_t *stored, void *context)
{
    const struct pins *pins = context;
    json_t *wanted = json_deep_copy(stored);
    shared_group_pin(wanted, crd_pinned_groups(pins->hook->context));
    return wanted;
}

bool pins_ensure(struct task *run, struct pins *pins)
{
    if (!crd_pinned_groups(run->hook->context))
        return true;
    if (!pins->apiservices)
        pins->apiservices =
            informer_start(run->hook, &all_apiservices,
                           (struct subscriber){.on_change = on_apiservice, .context = pins});
    if (!informer_await(run, pins->apiservices))
        return false;
    const char *name = NULL;
    json_t *kept = NULL;
    json_object_foreach(informer_list(pins->apiservices, ""), name, kept) {
        if (!needs_pin(pins, name, kept))
            continue;
        struct ensure spec = {.subject = arena_format(&run->arena, "APIService %s", name),
                              .collection = API_APISERVICES,
                              .name = name,
                              .want = want_pinned,
                              .context = pins};
        pins_report(pins, name);
        if (!ensure_object(run, &spec))
            return false;
    }
    return true;
}

struct pins *pins_new(struct hook *hook)
{
    struct pins *pins = arena_alloc(&hook->arena, sizeof *pins);
    pins->hook = hook;
    return pins;
}
