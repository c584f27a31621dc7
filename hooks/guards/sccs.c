#include "hooks/guards/sccs.h"

#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/standard.h"
#include "hooks/common/crd.h"
#include "lib/base/json.h"

#include <stdlib.h>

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
    struct installer *installer;
    const struct hook_watch *watch; /* NULL until the CRD is there */
    struct scc_set *set;
    bool is_complete;

    bool grants_restricted;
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

static void end_run(void *context)
{
    const struct sccs *sccs = context;
    if (sccs_get(sccs))
        hook_succeed(sccs->hook);
    else if (hook_watch_failure(sccs->watch))
        hook_fail(sccs->hook, "%s", hook_watch_failure(sccs->watch));
    else
        hook_repeat(sccs->hook);
}

/* The roles come first, as pods are judged from the moment that the SCCs are all there. */
static json_t *list_missing(const struct sccs *sccs)
{
    json_t *missing = scc_make_roles(sccs->grants_restricted);
    json_auto_t *standard = hook_watch_is_current(sccs->watch) ? scc_make_standard() : NULL;
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(standard, index, object)
        if (!scc_set_get(sccs->set, json_text_at(object, "metadata.name")))
            json_array_append(missing, object);
    return missing;
}

static void on_established(void *context)
{
    struct sccs *sccs = context;
    if (!sccs->watch)
        sccs->watch = hook_watch(sccs->hook, (struct watch_spec){.path = SCC_COLLECTION,
                                                                 .must_exist = true,
                                                                 .on_change = on_change,
                                                                 .context = sccs});
    installer_create(sccs->installer, list_missing(sccs), (struct hook_step){end_run, sccs});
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

struct sccs *sccs_new(struct hook *hook, struct installer *installer)
{
    struct sccs *sccs = memory_alloc(sizeof *sccs);
    *sccs = (struct sccs){.hook = hook,
                          .crd = crd_installer_new(hook, &scc_crd),
                          .installer = installer,
                          .set = scc_set_new()};
    return sccs;
}

void sccs_free(struct sccs *sccs)
{
    crd_installer_free(sccs->crd);
    scc_set_free(sccs->set);
    free(sccs);
}
