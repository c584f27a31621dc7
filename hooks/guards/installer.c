#include "hooks/guards/installer.h"

#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>

#define RBAC "/apis/rbac.authorization.k8s.io/v1/"

enum {
    REFUSED_RETRY_MS = 5000
};

struct installer {
    struct hook *hook;
    json_t *made_roles; /* the labels of those that are known to exist, as keys */
    json_t *missing;    /* what this run has yet to create */
    struct hook_step next;
};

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

static void create_next(struct installer *installer);

static void on_created(const struct api_reply *reply, void *context)
{
    struct installer *installer = context;
    const json_t *object = json_array_get(installer->missing, 0);
    AUTO_FREE char *label = label_of(object);
    bool is_role = !text_equal(json_text_at(object, "kind"), SCC_KIND);
    bool exists = !reply->failure || reply->status == 409;
    if (!exists && !(is_role && hook_is_bad_object(reply))) {
        hook_fail(installer->hook, "%s: %s", label, reply->failure);
        return;
    }
    if (is_role)
        hook_notice(installer->hook, label, exists ? NULL : reply->failure);
    if (is_role && exists)
        json_object_set(installer->made_roles, label, json_true());
    if (!exists)
        hook_wake(installer->hook, REFUSED_RETRY_MS);
    json_array_remove(installer->missing, 0);
    create_next(installer);
}

static void create_next(struct installer *installer)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *object = json_array_get(installer->missing, 0);
    if (!object) {
        installer->next.take(installer->next.context);
        return;
    }
    struct api_request request = api_store_request(&arena, collection_of(object), object);
    request.on_reply = on_created;
    request.context = installer;
    hook_send(installer->hook, request);
}

void installer_create(struct installer *installer, json_t *objects, struct hook_step next)
{
    size_t index = 0;
    json_t *object = NULL;
    json_array_clear(installer->missing);
    json_array_foreach(objects, index, object) {
        AUTO_FREE char *label = label_of(object);
        if (!json_object_get(installer->made_roles, label))
            json_array_append(installer->missing, object);
    }
    json_decref(objects);
    installer->next = next;
    create_next(installer);
}

struct installer *installer_new(struct hook *hook)
{
    struct installer *installer = memory_alloc(sizeof *installer);
    *installer = (struct installer){hook, json_object(), .missing = json_array()};
    return installer;
}

void installer_free(struct installer *installer)
{
    json_decref(installer->made_roles);
    json_decref(installer->missing);
    free(installer);
}
