#include "hooks/guards/sccs.h"

#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/standard.h"
#include "hooks/common/crd.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>

#define RBAC "/apis/rbac.authorization.k8s.io/v1/"

enum {
    REFUSED_RETRY_MS = 5000
};

static const struct crd_type scc_crd = {
    .name = SCC_PLURAL "." SCC_GROUP,
    .api_service = "v1." SCC_GROUP,
    .objects = "SCCs",
    .alternative = "turn the SCC guards off with --without",
    .make = scc_make_crd,
};

struct sccs {
    struct hook *hook;
    struct crd_installer *crd;
    const struct hook_watch *watch; /* NULL until the CRD is there */
    struct scc_set *set;
    bool is_complete;

    bool grants_restricted;
    json_t *made_roles; /* the labels of those that are known to exist, as keys */
    json_t *missing;    /* what this run has yet to create */
};

static void on_change(const char *name, json_t *object, void *context)
{
    struct sccs *sccs = context;
    const struct scc *scc = scc_set_put(sccs->set, name, object);
    AUTO_FREE char *subject = memory_format(SCC_KIND " %s", name);
    AUTO_FREE char *problem =
        scc && scc->problem ? memory_format("admits no pod: %s", scc->problem) : NULL;
    hook_notice(sccs->hook, subject, problem);
    sccs->is_complete = !scc_find_missing_standard(sccs->set);
    if (!object && !sccs->is_complete)
        hook_wake(sccs->hook, 0);
}

static char *label_of(const json_t *object)
{
    return memory_format("%s %s", json_text_at(object, "kind"),
                         json_text_at(object, "metadata.name"));
}

static const char *collection_of(const json_t *object)
{
    const char *kind = json_text_at(object, "kind");
    if (text_equal(kind, SCC_KIND))
        return SCC_COLLECTION;
    return text_equal(kind, "ClusterRole") ? RBAC "clusterroles" : RBAC "clusterrolebindings";
}

static void create_next(struct sccs *sccs);

/* One that exists is left as it is. */
static void on_created(const struct api_reply *reply, void *context)
{
    struct sccs *sccs = context;
    const json_t *object = json_array_get(sccs->missing, 0);
    AUTO_FREE char *label = label_of(object);
    bool is_role = !text_equal(json_text_at(object, "kind"), SCC_KIND);
    bool exists = !reply->failure || reply->status == 409;
    if (!exists && !(is_role && hook_is_bad_object(reply))) {
        hook_fail(sccs->hook, "%s: %s", label, reply->failure);
        return;
    }
    if (is_role)
        hook_notice(sccs->hook, label, exists ? NULL : reply->failure);
    if (is_role && exists)
        json_object_set(sccs->made_roles, label, json_true());
    if (!exists)
        hook_wake(sccs->hook, REFUSED_RETRY_MS);
    json_array_remove(sccs->missing, 0);
    create_next(sccs);
}

static void end_run(const struct sccs *sccs)
{
    if (sccs_get(sccs))
        hook_succeed(sccs->hook);
    else if (hook_watch_failure(sccs->watch))
        hook_fail(sccs->hook, "%s", hook_watch_failure(sccs->watch));
    else
        hook_repeat(sccs->hook);
}

static void create_next(struct sccs *sccs)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *object = json_array_get(sccs->missing, 0);
    if (!object) {
        end_run(sccs);
        return;
    }
    struct api_request request = api_store_request(&arena, collection_of(object), object);
    request.on_reply = on_created;
    request.context = sccs;
    hook_send(sccs->hook, request);
}

/* The roles come first, as pods are judged from the moment that the SCCs are all there. */
static void list_missing(struct sccs *sccs)
{
    json_auto_t *roles = scc_make_roles(sccs->grants_restricted);
    json_auto_t *standard = hook_watch_is_current(sccs->watch) ? scc_make_standard() : NULL;
    size_t index = 0;
    json_t *object = NULL;
    json_array_clear(sccs->missing);
    json_array_foreach(roles, index, object) {
        AUTO_FREE char *label = label_of(object);
        if (!json_object_get(sccs->made_roles, label))
            json_array_append(sccs->missing, object);
    }
    json_array_foreach(standard, index, object)
        if (!scc_set_get(sccs->set, json_text_at(object, "metadata.name")))
            json_array_append(sccs->missing, object);
}

static void on_established(void *context)
{
    struct sccs *sccs = context;
    if (!sccs->watch)
        sccs->watch = hook_watch(sccs->hook, (struct watch_spec){.path = SCC_COLLECTION,
                                                                 .must_exist = true,
                                                                 .on_change = on_change,
                                                                 .context = sccs});
    list_missing(sccs);
    create_next(sccs);
}

void sccs_ensure(struct sccs *sccs, bool grants_restricted)
{
    sccs->grants_restricted = grants_restricted;
    crd_installer_run(sccs->crd, (struct hook_step){on_established, sccs});
}

const struct scc_set *sccs_get(const struct sccs *sccs)
{
    return sccs->is_complete && hook_watch_is_current(sccs->watch) ? sccs->set : NULL;
}

struct sccs *sccs_new(struct hook *hook)
{
    struct sccs *sccs = memory_alloc(sizeof *sccs);
    *sccs = (struct sccs){.hook = hook,
                          .crd = crd_installer_new(hook, &scc_crd),
                          .set = scc_set_new(),
                          .made_roles = json_object(),
                          .missing = json_array()};
    return sccs;
}

void sccs_free(struct sccs *sccs)
{
    crd_installer_free(sccs->crd);
    scc_set_free(sccs->set);
    json_decref(sccs->made_roles);
    json_decref(sccs->missing);
    free(sccs);
}
