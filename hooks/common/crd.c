#include "hooks/common/crd.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <stdlib.h>

enum {
    NUDGE_AT_REPEAT = 20
};

struct crd_installer {
    struct hook *hook;
    const struct crd_type *type;
    char *path;
    bool is_watching;
    struct hook_step next;
};

static void on_written(const struct api_reply *reply, void *hook)
{
    if (reply->failure && reply->status != 409)
        hook_fail(hook, "%s", reply->failure);
    else
        hook_repeat(hook);
}

static void await_established(const struct crd_installer *installer, const json_t *crd)
{
    struct hook *hook = installer->hook;
    const json_t *names = object_condition(crd, "NamesAccepted");
    if (text_equal(json_text_at(names, "status"), "False")) {
        hook_fail(hook, "CRD %s: %s", installer->type->name, json_text_at(names, "message"));
    } else if (hook->repeats == NUDGE_AT_REPEAT) {
        /* A server that was stopped while it set a CRD up goes on only once the CRD changes. */
        json_auto_t *patch = json_pack("{s:{s:{s:o}}}", "metadata", "annotations", "davit-nudged",
                                       object_time_now(true));
        hook_send(hook, (struct api_request){.method = "PATCH",
                                             .path = installer->path,
                                             .content_type = "application/merge-patch+json",
                                             .body = patch,
                                             .on_reply = on_written});
    } else {
        hook_repeat(hook);
    }
}

/* OpenShift has one, and patches its server to serve the CRD all the same. */
static void on_api_service(const char *name, json_t *object, void *context)
{
    const struct crd_installer *installer = context;
    AUTO_FREE char *subject = memory_format("APIService %s", name);
    AUTO_FREE char *problem =
        memory_format("sends requests for %s to another server, so they cannot be read; delete it, "
                      "and take it out of --apiservices, or else %s",
                      installer->type->objects, installer->type->alternative);
    hook_notice(installer->hook, subject,
                json_is_object(json_at(object, "spec.service")) ? problem : NULL);
}

static void start_watching(struct crd_installer *installer)
{
    installer->is_watching = true;
    hook_wake_on_change(installer->hook, API_CRDS, installer->type->name);
    if (installer->type->api_service)
        hook_watch(installer->hook, (struct watch_spec){.path = API_APISERVICES,
                                                        .name = installer->type->api_service,
                                                        .on_change = on_api_service,
                                                        .context = installer});
}

static void on_read(const struct api_reply *reply, void *context)
{
    struct crd_installer *installer = context;
    struct hook *hook = installer->hook;
    if (reply->status == 404) {
        json_auto_t *crd = installer->type->make();
        hook_store(hook, API_CRDS, crd, on_written);
    } else if (reply->failure) {
        hook_fail(hook, "%s", reply->failure);
    } else if (!object_condition_holds(reply->object, "Established")) {
        await_established(installer, reply->object);
    } else {
        if (!installer->is_watching)
            start_watching(installer);
        installer->next.take(installer->next.context);
    }
}

struct crd_installer *crd_installer_new(struct hook *hook, const struct crd_type *type)
{
    struct crd_installer *installer = memory_alloc(sizeof *installer);
    *installer = (struct crd_installer){
        .hook = hook, .type = type, .path = memory_format(API_CRDS "/%s", type->name)};
    return installer;
}

void crd_installer_run(struct crd_installer *installer, struct hook_step next)
{
    installer->next = next;
    hook_send(
        installer->hook,
        (struct api_request){.path = installer->path, .on_reply = on_read, .context = installer});
}

void crd_installer_free(struct crd_installer *installer)
{
    free(installer->path);
    free(installer);
}
