/* Makes sure of OpenShift's roles, so that existing credentials keep working, and then applies the
 * user's manifests. */
#include "hooks/common/apply.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "patches/roles.h"

enum {
    REFUSED_RETRY_MS = 5000
};

struct state {
    json_t *roles; /* those that are not done */
    size_t next;
    json_t *apis; /* the set of APIServices whose rules have been added to those */
    struct applier *applier;
};

static json_t *current_role(const struct hook *hook)
{
    const struct state *state = hook->state;
    return json_array_get(state->roles, state->next);
}

static const char *collection_of(const json_t *role)
{
    return text_equal(json_text_at(role, "kind"), "ClusterRole")
               ? "/apis/rbac.authorization.k8s.io/v1/clusterroles"
               : "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
}

static char *label_of(const json_t *role)
{
    return memory_format("%s %s", json_text_at(role, "kind"), json_text_at(role, "metadata.name"));
}

static void take_next_role(struct hook *hook);

static void finish_role(struct hook *hook, const char *problem)
{
    struct state *state = hook->state;
    AUTO_FREE char *label = label_of(current_role(hook));
    hook_notice(hook, label, problem);
    if (problem) {
        state->next++;
        hook_wake(hook, REFUSED_RETRY_MS);
    } else {
        json_array_remove(state->roles, state->next);
    }
    take_next_role(hook);
}

static void fail_on_role(struct hook *hook, const char *failure)
{
    AUTO_FREE char *label = label_of(current_role(hook));
    hook_fail(hook, "%s: %s", label, failure);
}

static void on_stored(const struct api_reply *reply, void *hook)
{
    if (reply->status == 409)
        hook_repeat(hook);
    else if (!reply->failure || hook_is_bad_object(reply))
        finish_role(hook, reply->failure);
    else
        fail_on_role(hook, reply->failure);
}

static void on_read(const struct api_reply *reply, void *hook)
{
    json_t *wanted = current_role(hook);
    json_auto_t *merged = json_deep_copy(reply->object);
    struct error err;
    if (reply->status == 404)
        hook_store(hook, collection_of(wanted), wanted, on_stored);
    else if (reply->failure || !merged)
        fail_on_role(hook, reply->failure ? reply->failure : "the answer is not JSON");
    else if (!roles_merge(merged, wanted, &err))
        finish_role(hook, err.text);
    else if (json_equal(merged, reply->object))
        finish_role(hook, NULL);
    else
        hook_store(hook, collection_of(wanted), merged, on_stored);
}

static void take_next_role(struct hook *hook)
{
    struct state *state = hook->state;
    const json_t *role = current_role(hook);
    if (!role && hook->context->inputs.manifests.count > 0 &&
        hook_webhooks_are_pending(hook->context)) {
        hook_repeat(hook);
        return;
    }
    if (!role) {
        applier_run(state->applier);
        return;
    }
    AUTO_FREE char *path =
        memory_format("%s/%s", collection_of(role), json_text_at(role, "metadata.name"));
    hook_send(hook, (struct api_request){.path = path, .on_reply = on_read});
}

static void run(struct hook *hook)
{
    struct state *state = hook->state;
    state->next = 0;
    take_next_role(hook);
}

static void on_apiservice(const char *name, json_t *object, void *context)
{
    struct hook *hook = context;
    struct state *state = hook->state;
    json_t *role = object && !json_object_get(state->apis, name) ? roles_make_for_api(name) : NULL;
    if (!role)
        return;
    json_object_set(state->apis, name, json_true());
    json_array_append_new(state->roles, role);
    hook_wake(hook, 0);
}

static void start(struct hook *hook)
{
    struct state *state = hook->state;
    state->roles = roles_make();
    state->apis = json_object();
    hook_watch_optional(hook, (struct watch_spec){.path = API_APISERVICES,
                                                  .metadata_only = true,
                                                  .on_change = on_apiservice,
                                                  .context = hook});
    state->applier = applier_new(hook, &hook->context->inputs.manifests);
}

static void stop(struct hook *hook)
{
    struct state *state = hook->state;
    applier_free(state->applier);
    json_decref(state->roles);
    json_decref(state->apis);
}

const struct hook_type bootstrap_hook = {
    .name = BOOTSTRAP_HOOK,
    .state_size = sizeof(struct state),
    .start = start,
    .stop = stop,
    .run = run,
};
