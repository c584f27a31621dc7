/* Keeps each namespace's PodSecurity labels in line with the SCCs of its service accounts. Started
 * under a config that needs none, it removes the labels that davit has set, and then rests. */
#include "admission/config/pod_security.h"
#include "admission/plugins/scc/grants.h"
#include "admission/plugins/scc/labels.h"
#include "admission/plugins/scc/schema.h"
#include "admission/plugins/table.h"
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/common/reply.h"
#include "lib/base/json.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>

#define NAMESPACES "/api/v1/namespaces"

enum {
    PAGE_SIZE = 100,    /* parsed, an object with its managedFields takes up to 20 kB */
    MAX_CORRECTIONS = 3 /* of another writer's level, while the grants stay as they are */
};

/* Not `all_namespaces`, which does not say who owns a label. */
static const struct collection namespaces = {
    .watch = {.path = NAMESPACES, .page_size = PAGE_SIZE, .metadata_only = true}};
static const struct collection marked_namespaces = {
    .watch = {
        .path = NAMESPACES, .page_size = PAGE_SIZE, .label = LABELS_MARK, .metadata_only = true}};
static const struct collection collections[GRANT_SOURCES] = {
    [GRANTS_SCCS] = {.watch = {.path = SCC_COLLECTION, .page_size = PAGE_SIZE, .must_exist = true}},
    [GRANTS_ACCOUNTS] = {.watch = {.path = "/api/v1/serviceaccounts",
                                   .page_size = PAGE_SIZE,
                                   .metadata_only = true}},
    [GRANTS_CLUSTER_ROLES] = {.watch = {.path = API_RBAC "clusterroles", .page_size = PAGE_SIZE}},
    [GRANTS_ROLES] = {.watch = {.path = API_RBAC "roles", .page_size = PAGE_SIZE}},
    [GRANTS_CLUSTER_BINDINGS] = {.watch = {.path = API_RBAC "clusterrolebindings",
                                           .page_size = PAGE_SIZE}},
    [GRANTS_BINDINGS] = {.watch = {.path = API_RBAC "rolebindings", .page_size = PAGE_SIZE}},
};

struct project {
    char *name;
    char *uid;
    int64_t version;
    struct namespace_labels labels;
    bool is_checked; /* against this config */
    enum security_level granted;
    int corrections;
};

struct syncer {
    struct hook *hook;
    struct security_defaults defaults;
    struct map projects;
    struct informer *namespaces;
    struct grants *grants; /* NULL while the hook is off */
    struct feed {
        struct syncer *syncer;
        struct informer *informer;
    } feeds[GRANT_SOURCES];
    bool is_following; /* or else the next run queues every namespace */
    struct queue *queue;
};

static void free_project(void *value)
{
    struct project *project = value;
    if (!project)
        return;
    free(project->name);
    free(project->uid);
    free(project);
}

static void fall_behind(struct syncer *syncer)
{
    syncer->is_following = false;
    hook_wake(syncer->hook, 0);
}

static void on_grant(const char *namespace, void *context)
{
    struct syncer *syncer = context;
    if (syncer->is_following && *namespace)
        queue_hasten(syncer->queue, namespace, 0);
    else if (syncer->is_following)
        fall_behind(syncer);
}

static void on_source(const char *key, json_t *object, void *context)
{
    const struct feed *feed = context;
    grants_put(feed->syncer->grants, (enum grant_source)(feed - feed->syncer->feeds), key, object);
}

static void note_namespace(struct syncer *syncer, const char *name, const json_t *object)
{
    struct project *project = map_get(&syncer->projects, name);
    if (!object) {
        free_project(map_remove(&syncer->projects, name));
        return;
    }
    if (!project) {
        map_add(&syncer->projects, name, project = memory_alloc(sizeof *project));
        project->name = memory_copy_text(name);
    }
    /* A reply may have overtaken the watch. */
    if (object_version(object) <= project->version)
        return;
    project->version = object_version(object);
    memory_set_text(&project->uid, json_text_at(object, "metadata.uid"));
    project->labels =
        labels_read(object, syncer->hook->context->inputs.plan->guards->judges_default);
}

static void on_namespace(const char *name, json_t *object, void *context)
{
    note_namespace(context, name, object);
    on_grant(name, context);
}

static bool is_current(const struct syncer *syncer)
{
    for (size_t i = 0; i < GRANT_SOURCES; i++)
        if (!informer_is_current(syncer->feeds[i].informer))
            return false;
    return informer_is_current(syncer->namespaces);
}

/* The `metadata` to apply, or NULL. */
static json_t *want(const struct syncer *syncer, struct project *project)
{
    const struct namespace_labels *labels = &project->labels;
    if (!syncer->grants)
        return labels->is_synced && labels->is_marked ? json_object() : NULL;
    enum security_level granted =
        grants_level(syncer->grants, project->name, labels->range_has_root);
    if (granted != project->granted)
        project->corrections = 0;
    project->granted = granted;
    json_t *metadata = labels_make(labels, granted, &syncer->defaults, !project->is_checked);
    project->is_checked = project->is_checked || !metadata;
    return metadata;
}

/* The uid keeps the apply from making a deleted namespace anew. */
static bool apply(struct task *task, const char *subject, const struct project *project,
                  json_t *metadata)
{
    json_auto_t *body =
        json_pack("{s:s, s:s, s:O}", "apiVersion", "v1", "kind", "Namespace", "metadata", metadata);
    json_object_set_new(metadata, "name", json_string(project->name));
    json_object_set_new(metadata, "uid", json_string(project->uid));
    json_object_set_new(metadata, "resourceVersion", json_sprintf("%" PRId64, project->version));
    const char *path = arena_format(
        &task->arena, NAMESPACES "/%s?force=true&fieldManager=" LABELS_MANAGER, project->name);
    struct api_request request = {
        .method = "PATCH", .path = path, .content_type = API_APPLY_PATCH, .body = body};
    return ensure_write(task, subject, request) != NULL;
}

static bool take_reply(struct task *task, const char *subject)
{
    struct syncer *syncer = task->context;
    struct project *project = map_get(&syncer->projects, task->key);
    const struct api_reply *reply = ensure_write(task, subject, (struct api_request){0});
    if (!reply || !project)
        return reply != NULL;
    if (reply_is_race(reply))
        return task_repeat(task, reply->failure);
    if (reply->failure)
        return true;
    project->is_checked = true;
    project->corrections += labels_disagree(&project->labels, project->granted);
    note_namespace(syncer, task->key, reply->object);
    return true;
}

static bool sync_namespace(struct task *task)
{
    struct syncer *syncer = task->context;
    const char *subject = task->subject = arena_format(&task->arena, "Namespace %s", task->key);
    const json_t *stored = NULL;
    if (task_recall(task, subject))
        return take_reply(task, subject);
    if (task->repeats > 0) {
        if (!task_read(task, arena_format(&task->arena, NAMESPACES "/%s", task->key), &stored))
            return false;
        if (!stored || !map_get(&syncer->projects, task->key))
            return ensure_needless(task, subject);
        note_namespace(syncer, task->key, stored);
    }
    if (syncer->grants && !is_current(syncer)) {
        fall_behind(syncer);
        return true;
    }
    struct project *project = map_get(&syncer->projects, task->key);
    json_auto_t *metadata = project ? want(syncer, project) : NULL;
    if (!metadata)
        return ensure_needless(task, subject);
    if (project->corrections < MAX_CORRECTIONS ||
        !labels_disagree(&project->labels, project->granted))
        return apply(task, subject, project, metadata);
    hook_notice(task->hook, subject,
                "another controller keeps setting a different PodSecurity level, so davit leaves "
                "its labels until its grants change");
    return true;
}

static bool reconcile(struct task *run)
{
    struct syncer *syncer = run->context;
    const struct project *project = NULL;
    for (size_t i = 0; i < GRANT_SOURCES && syncer->grants; i++)
        if (!informer_await(run, syncer->feeds[i].informer))
            return false;
    if (syncer->namespaces && !informer_await(run, syncer->namespaces))
        return false;
    if (!syncer->grants)
        hook_release(run->hook, STEAL(syncer->namespaces));
    if (!syncer->is_following)
        MAP_EACH(project, &syncer->projects)
            queue_hasten(syncer->queue, project->name, 0);
    syncer->is_following = true;
    return hook_await_queue(run, syncer->queue);
}

static void release(void *context)
{
    map_clear(&((struct syncer *)context)->projects, free_project);
}

static void start(struct hook *hook)
{
    static const struct queue_type type = {
        .reconcile = sync_namespace, .parallel = 8, .key_gap_ms = 100};
    struct syncer *syncer = hook_own(hook, hook->state, release);
    syncer->hook = hook;
    syncer->defaults = pod_security_defaults(hook->context->inputs.plan);
    syncer->queue = hook_queue(hook, &type, syncer);
    syncer->namespaces =
        informer_start(hook, hook->is_off ? &marked_namespaces : &namespaces,
                       (struct subscriber){.on_change = on_namespace, .context = syncer});
    if (hook->is_off)
        return;
    syncer->grants = hook_own(hook, grants_new(on_grant, syncer), grants_free);
    for (size_t i = 0; i < GRANT_SOURCES; i++) {
        struct feed *feed = &syncer->feeds[i];
        feed->syncer = syncer;
        feed->informer = informer_start(
            hook, &collections[i], (struct subscriber){.on_change = on_source, .context = feed});
    }
}

static bool is_lasting(const struct plan *plan)
{
    return plan->profile == PROFILE_LASTING;
}

const struct hook_type pod_security_hook = {
    .name = "security.openshift.io-podsecuritylabels",
    .after = AFTER_ADMISSION, /* by when the standard SCCs and their roles are there */
    .is_wanted = pod_security_follows_sccs,
    .cleans_up = is_lasting,
    .state_size = sizeof(struct syncer),
    .start = start,
    .reconcile = reconcile,
};
