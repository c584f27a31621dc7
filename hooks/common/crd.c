#include "hooks/common/crd.h"

#include "admission/plugins/local_apiservices.h"
#include "admission/plugins/table.h"
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/common/open_version.yaml.h"
#include "hooks/common/ownership.h"
#include "hooks/common/reply.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <event2/event.h>
#include <stdlib.h>

enum {
    NUDGE_AT_REPEAT = 25,
    TRY_TIMEOUT_MS = 10000,
};

struct crd {
    struct hook *hook;
    json_t *fixed;
    const char *subject;
    const char *apiservice;
    bool is_updated; /* that is done only once, so that two builds of one version cannot fight */
    bool is_watched;
};

/* The server's own, so that a CRD that is up to date compares equal. */
static void set_defaults(struct arena *arena, json_t *spec)
{
    json_t *names = json_at(spec, "names");
    const char *kind = json_text_at(names, "kind");
    json_object_set_new(names, "listKind", json_sprintf("%sList", kind));
    json_object_set_new(names, "singular", json_string(text_lower(arena, kind)));
    json_object_set_new(spec, "conversion", json_pack("{s:s}", "strategy", "None"));
    if (!json_at(spec, "versions")) {
        json_auto_t *versions = embedded_parse(open_version_yaml);
        json_object_set(spec, "versions", versions);
    }
}

static struct crd *make(struct hook *hook, json_t *fixed)
{
    struct arena *arena = &hook->arena;
    struct crd *crd = arena_alloc(arena, sizeof *crd);
    set_defaults(arena, json_at(fixed, "spec"));
    const json_t *version = json_array_get(json_at(fixed, "spec.versions"), 0);
    *crd = (struct crd){
        .hook = hook,
        .fixed = fixed,
        .subject = arena_format(arena, "CRD %s", json_text_at(fixed, "metadata.name")),
        .apiservice = arena_format(arena, "%s.%s", json_text_at(version, "name"),
                                   json_text_at(fixed, "spec.group")),
    };
    return crd;
}

struct crd *crd_new(struct hook *hook, const char *yaml)
{
    return make(hook, json_array_get(hook_own_json(hook, embedded_parse(yaml)), 0));
}

unsigned crd_pinned_groups(const struct hook_context *context)
{
    const struct guard_set *guards = context->inputs.plan->guards;
    if (!guards->is_on[GUARD_LOCAL_APISERVICES])
        return SHARED_NONE;
    return (guards->is_on[GUARD_SUBJECT_BINDINGS] ? SHARED_AUTHORIZATION : SHARED_NONE) |
           (hook_find(context, QUOTA_HOOK)->has_webhook ? SHARED_QUOTA : SHARED_NONE) |
           (guards->sccs ? SHARED_SECURITY : SHARED_NONE);
}

static void on_apiservice(const char *name, json_t *kept, void *context)
{
    const struct crd *crd = context;
    if (!text_equal(name, crd->apiservice))
        return;
    AUTO_FREE char *subject = memory_format("APIService %s", name);
    bool hides = json_is_object(json_at(kept, "service")) && !crd_pinned_groups(crd->hook->context);
    hook_notice(crd->hook, subject,
                hides ? "hides a CRD that davit needs; turn the guard LocalAPIServices on" : NULL);
}

/* A server that was stopped while it set a CRD up goes on only once the CRD changes. */
static bool nudge(struct task *run, const struct crd *crd)
{
    json_auto_t *patch = json_pack("{s:{s:{s:o}}}", "metadata", "annotations", "davit-nudged",
                                   object_time_now(true));
    const char *path =
        arena_format(&run->arena, API_CRDS "/%s", json_text_at(crd->fixed, "metadata.name"));
    struct api_request request = {
        .method = "PATCH", .path = path, .content_type = API_MERGE_PATCH, .body = patch};
    return ensure_write(run, crd->subject, request) != NULL;
}

static bool await_established(struct task *run, const struct crd *crd, const json_t *stored)
{
    const json_t *names = object_condition(stored, "NamesAccepted");
    if (object_condition_holds(stored, "Established"))
        return true;
    if (text_equal(json_text_at(names, "status"), "False"))
        return task_fail(run, "%s", json_text_at(names, "message"));
    if (run->repeats % NUDGE_AT_REPEAT == NUDGE_AT_REPEAT - 1 && !nudge(run, crd))
        return false;
    return task_repeat(run, "the server does not establish it");
}

static bool install(struct task *run, struct crd *crd)
{
    struct ensure spec = {.subject = crd->subject,
                          .collection = API_CRDS,
                          .name = json_text_at(crd->fixed, "metadata.name"),
                          .want = crd->is_updated ? ownership_create : ownership_update,
                          .context = crd->fixed};
    const json_t *stored = NULL;
    if (!ensure_read(run, &spec, &stored))
        return false;
    spec.is_optional = stored != NULL;
    if (!ensure_object(run, &spec))
        return false;
    crd->is_updated = !spec.is_refused;
    return await_established(run, crd, stored);
}

bool crd_ensure(struct task *run, struct crd *crd)
{
    if (!install(run, crd))
        return false;
    if (!crd->is_watched)
        informer_wake_on_change(crd->hook, API_CRDS, json_text_at(crd->fixed, "metadata.name"));
    if (!crd->is_watched && shared_group_of_apiservice(crd->apiservice))
        informer_start(crd->hook, &all_apiservices,
                       (struct subscriber){.on_change = on_apiservice, .context = crd});
    crd->is_watched = true;
    return true;
}

bool crd_is_served_elsewhere(const struct manifests *manifests, const char *apiservice)
{
    FOR_EACH(manifest, manifests)
        if (text_equal(manifest->kind, "APIService") && text_equal(manifest->name, apiservice) &&
            !node_is_empty(node_get(node_get(manifest->node, "spec"), "service")))
            return true;
    return false;
}

static bool is_users(const struct crd *crd, const struct manifests *manifests)
{
    const char *name = json_text_at(crd->fixed, "metadata.name");
    FOR_EACH(manifest, manifests)
        if (text_equal(manifest->kind, "CustomResourceDefinition") &&
            text_equal(manifest->name, name))
            return true;
    return crd_is_served_elsewhere(manifests, crd->apiservice);
}

bool crd_offer(struct task *task, struct crd *crd)
{
    const struct hook_inputs *inputs = &task->hook->context->inputs;
    const char *path = arena_format(&task->arena, API_APISERVICES "/%s", crd->apiservice);
    const json_t *apiservice = NULL;
    if (is_users(crd, &inputs->manifests) || is_users(crd, &inputs->apiservices))
        return true;
    task->subject = crd->subject;
    return task_read(task, path, &apiservice) &&
           (json_is_object(json_at(apiservice, "spec.service")) || install(task, crd));
}

static bool offer_one(struct task *task)
{
    struct crd **all = task->context;
    return crd_offer(task, all[strtoul(task->key, NULL, 10)]);
}

static struct queue *offer_all(struct hook *hook)
{
    static const struct queue_type offers = {.reconcile = offer_one, .parallel = 8};
    const json_t *fixed = hook_own_json(hook, embedded_parse(hook->type->crds));
    struct crd **all = arena_alloc(&hook->arena, json_array_size(fixed) * sizeof(struct crd *));
    struct queue *queue = hook_queue(hook, &offers, all);
    for (size_t i = 0; i < json_array_size(fixed); i++) {
        all[i] = make(hook, json_array_get(fixed, i));
        queue_add(queue, arena_format(&hook->arena, "%zu", i), 0);
    }
    return queue;
}

bool crd_await_offers(struct task *run)
{
    struct hook *hook = run->hook;
    if (!hook->offers)
        hook->offers = offer_all(hook);
    if (!hook_await_queue(run, hook->offers))
        return false;
    hook->has_offered = true;
    event_active(hook->context->health_changed, 0, 0);
    return true;
}

bool crd_try_read(struct task *task, const char *crd, const char *path, const json_t **object,
                  const char **failure)
{
    const struct api_reply *reply =
        task_request(task, path, (struct api_request){.path = path, .timeout_ms = TRY_TIMEOUT_MS});
    if (!reply)
        return false;
    *object = reply->failure ? NULL : reply->object;
    *failure = NULL;
    /* Another replica's server may know the kind already. */
    if (reply_lacks_kind(reply)) {
        reply = task_get(task, arena_format(&task->arena, API_CRDS "/%s", crd));
        if (!reply)
            return false;
        if (object_condition_holds(reply->object, "Established"))
            *failure = "its CRD is not served yet";
    }
    if (reply_kind(reply) != REPLY_ABSENT && reply->failure)
        *failure = reply->failure;
    return true;
}
