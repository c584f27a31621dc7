#include "hooks/common/apply.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <stdlib.h>
#include <string.h>

#define CRD_GROUP "apiextensions.k8s.io/"

enum {
    SERVED_TIMEOUT_MS = 30000,
    REFUSED_RETRY_MS = 5000,
    PATIENCE_MS = 1000,
    MAX_PATIENT_REPEATS = 500,
};

enum stage {
    STAGE_NAMESPACES,
    STAGE_CRDS,
    STAGE_SERVED, /* a second task for each CRD, which only waits */
    STAGE_REST,
    STAGE_COUNT,
};

struct apply_task {
    const struct manifest *manifest;
    enum stage stage;
    const char *api_version; /* with `kind`, what discovery must list */
    const char *kind;
    size_t crd_task; /* of one that waits: the task that applies its CRD */
    int64_t deadline_ms;
    bool is_established; /* the CRD that it waits for */
    bool is_applied;
    bool is_over; /* applied, or refused for good */
};

struct applier {
    struct hook *hook;
    struct arena arena;
    struct {
        struct apply_task *items;
        size_t count;
    } tasks;
    size_t next;
    json_t *resources; /* what discovery said in this run, by group and version */
    char *failure;     /* the first in this run that was not an object's own fault */
    bool is_waiting;   /* for a CRD to be served */
    bool is_patient;   /* in this run, a refusal is not reported yet */
    bool has_deferred;
    int64_t patient_until_ms;
    struct api_call call;
};

static enum stage stage_of(const struct manifest *manifest)
{
    if (text_equal(manifest->api_version, "v1") && text_equal(manifest->kind, "Namespace"))
        return STAGE_NAMESPACES;
    bool is_crd = text_after(manifest->api_version, CRD_GROUP) &&
                  text_equal(manifest->kind, "CustomResourceDefinition");
    return is_crd ? STAGE_CRDS : STAGE_REST;
}

static void add_waits(struct applier *applier, size_t crd_task)
{
    struct arena *arena = &applier->arena;
    const struct manifest *crd = applier->tasks.items[crd_task].manifest;
    json_auto_t *object = manifest_to_json(crd);
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach(json_at(object, "spec.versions"), index, version)
        if (json_is_true(json_at(version, "served")))
            LIST_APPEND(
                arena, &applier->tasks,
                {.manifest = crd,
                 .stage = STAGE_SERVED,
                 .crd_task = crd_task,
                 .api_version = arena_format(arena, "%s/%s", json_text_at(object, "spec.group"),
                                             json_text_at(version, "name")),
                 .kind = arena_copy(arena, json_text_at(object, "spec.names.kind"))});
}

struct applier *applier_new(struct hook *hook, const struct manifests *manifests)
{
    struct applier *applier = memory_alloc(sizeof *applier);
    applier->hook = hook;
    applier->resources = json_object();
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        for (size_t i = 0; stage == STAGE_SERVED && i < applier->tasks.count; i++)
            if (applier->tasks.items[i].stage == STAGE_CRDS)
                add_waits(applier, i);
        FOR_EACH(manifest, manifests)
            if (stage_of(manifest) == stage)
                LIST_APPEND(&applier->arena, &applier->tasks,
                            {.manifest = manifest,
                             .stage = stage,
                             .api_version = manifest->api_version,
                             .kind = manifest->kind});
    }
    return applier;
}

static struct apply_task *current(const struct applier *applier)
{
    return &applier->tasks.items[applier->next];
}

static void send_request(struct applier *applier, struct api_request request)
{
    request.context = applier;
    api_send(&applier->hook->context->api, &request, &applier->call);
}

static const char *version_path(struct arena *arena, const char *api_version)
{
    size_t length = strcspn(api_version, "/");
    const char *first = api_escape(arena, arena_slice(arena, api_version, length));
    if (api_version[length] == '\0')
        return arena_format(arena, "/api/%s", first);
    return arena_format(arena, "/apis/%s/%s", first, api_escape(arena, api_version + length + 1));
}

/* It may be accepted once something else exists, so it is tried again, behind a ready hook. */
static void defer(struct applier *applier, const char *problem)
{
    applier->has_deferred = true;
    if (applier->is_patient)
        return;
    hook_notice(applier->hook, current(applier)->manifest->label, problem);
    hook_wake(applier->hook, REFUSED_RETRY_MS);
}

static void note_failure(struct applier *applier, const char *failure)
{
    if (!applier->failure)
        applier->failure = memory_format("%s: %s", current(applier)->manifest->label, failure);
}

static void work(struct applier *applier);

static void on_applied(const struct api_reply *reply, void *context)
{
    struct applier *applier = context;
    struct apply_task *task = current(applier);
    /* These three say that the object itself is wrong, unless admission chose the code. The server
     * then quotes its values. */
    bool is_invalid =
        reply->status == 400 || reply->status == 422 ||
        (reply->status == 500 && hook_is_bad_object(reply) && !strstr(reply->failure, "webhook"));
    bool is_final = is_invalid && !strstr(reply->failure, "admission webhook \"") &&
                    !strstr(reply->failure, "ValidatingAdmissionPolicy '");
    const char *problem = reply->failure;
    if (is_invalid && text_equal(task->kind, "Secret"))
        problem = "the server finds it invalid; `kubectl apply --server-side` shows why";

    task->is_applied = !problem;
    task->is_over = !problem || is_final;
    if (task->is_over)
        hook_notice(applier->hook, task->manifest->label, problem);
    else if (hook_is_bad_object(reply) || reply->status == 503)
        defer(applier, problem);
    else
        note_failure(applier, problem);
    applier->next = reply->status == 0 ? applier->tasks.count : applier->next + 1;
    work(applier);
}

static void apply(struct applier *applier, const json_t *resource)
{
    AUTO_ARENA struct arena arena = {0};
    const struct manifest *manifest = current(applier)->manifest;
    json_auto_t *object = manifest_to_json(manifest);
    const char *scope = "";
    if (json_is_true(json_at(resource, "namespaced")))
        scope =
            arena_format(&arena, "/namespaces/%s",
                         api_escape(&arena, manifest->namespace ? manifest->namespace : "default"));
    else
        json_object_del(json_at(object, "metadata"), "namespace");
    const char *path = arena_format(&arena, "%s%s/%s/%s?fieldManager=davit&force=true",
                                    version_path(&arena, manifest->api_version), scope,
                                    api_escape(&arena, json_text_at(resource, "name")),
                                    api_escape(&arena, manifest->name));
    send_request(applier, (struct api_request){.method = "PATCH",
                                               .path = path,
                                               .content_type = API_APPLY_PATCH,
                                               .body = object,
                                               .on_reply = on_applied});
}

static void on_discovered(const struct api_reply *reply, void *context)
{
    struct applier *applier = context;
    /* 503 is an aggregated API whose server is not up, which may itself be waiting for us. */
    if (reply->failure && !hook_is_bad_object(reply) && reply->status != 503) {
        note_failure(applier, reply->failure);
        applier->next = applier->tasks.count;
    } else {
        json_t *resources = json_at(reply->object, "resources");
        json_object_set_new(applier->resources, current(applier)->api_version,
                            resources ? json_incref(resources) : json_array());
    }
    work(applier);
}

static const json_t *find_resource(json_t *resources, const char *kind)
{
    size_t index = 0;
    json_t *resource = NULL;
    json_array_foreach(resources, index, resource)
        if (text_equal(json_text_at(resource, "kind"), kind) &&
            !strchr(json_text_at(resource, "name"), '/'))
            return resource;
    return NULL;
}

static void note_unserved(struct applier *applier, struct apply_task *task)
{
    if (task->stage == STAGE_SERVED && task->deadline_ms == 0)
        task->deadline_ms = clock_now_ms() + SERVED_TIMEOUT_MS;
    if (clock_now_ms() < task->deadline_ms) {
        applier->is_waiting = true;
        return;
    }
    AUTO_FREE char *problem = memory_format(
        "the server does not serve kind %.100s in %.300s; %s", task->kind, task->api_version,
        task->stage == STAGE_SERVED
            ? "see the conditions in the CRD's status"
            : "check the spelling, and that its CRD or its API server is there");
    defer(applier, problem);
}

static void on_crd(const struct api_reply *reply, void *context)
{
    struct applier *applier = context;
    struct apply_task *task = current(applier);
    const json_t *names = object_condition(reply->object, "NamesAccepted");
    task->is_established = object_condition_holds(reply->object, "Established");
    if (!task->is_established) {
        if (reply->failure && reply->status != 404)
            note_failure(applier, reply->failure);
        else if (text_equal(json_text_at(names, "status"), "False"))
            defer(applier, json_text_at(names, "message"));
        else
            note_unserved(applier, task);
        applier->next++;
    }
    work(applier);
}

/* True if it sent a request, whose reply carries on. */
static bool begin_task(struct applier *applier, struct apply_task *task)
{
    if (task->is_over ||
        (task->stage == STAGE_SERVED && !applier->tasks.items[task->crd_task].is_applied))
        return false;
    AUTO_ARENA struct arena arena = {0};
    if (task->stage == STAGE_SERVED && !task->is_established) {
        const char *path =
            arena_format(&arena, API_CRDS "/%s", api_escape(&arena, task->manifest->name));
        send_request(applier, (struct api_request){.path = path, .on_reply = on_crd});
        return true;
    }
    json_t *resources = json_object_get(applier->resources, task->api_version);
    if (!resources) {
        send_request(applier, (struct api_request){.path = version_path(&arena, task->api_version),
                                                   .on_reply = on_discovered});
        return true;
    }
    const json_t *resource = find_resource(resources, task->kind);
    if (!resource) {
        note_unserved(applier, task);
    } else if (task->stage == STAGE_SERVED) {
        task->is_over = true;
        hook_notice(applier->hook, task->manifest->label, NULL);
    } else {
        apply(applier, resource);
        return true;
    }
    return false;
}

static void work(struct applier *applier)
{
    for (; applier->next < applier->tasks.count; applier->next++) {
        struct apply_task *task = current(applier);
        if (applier->is_waiting && task->stage == STAGE_REST)
            break;
        if (begin_task(applier, task))
            return;
    }
    if (applier->failure)
        hook_fail(applier->hook, "%s", applier->failure);
    else if (applier->is_waiting || (applier->is_patient && applier->has_deferred))
        hook_repeat(applier->hook);
    else
        hook_succeed(applier->hook);
}

/* A test starts as soon as its cluster is ready. So there, an object that only lacked a later one,
 * or the controllers' first work, is tried again before that. */
static bool may_be_patient(struct applier *applier)
{
    const struct hook *hook = applier->hook;
    if (applier->patient_until_ms == 0 || hook_companions_are_awaited(hook->context))
        applier->patient_until_ms = clock_now_ms() + PATIENCE_MS;
    bool is_first_refusal = !applier->has_deferred;
    return hook->context->inputs.plan->profile != PROFILE_LASTING && !hook->has_succeeded &&
           hook->repeats < MAX_PATIENT_REPEATS &&
           (is_first_refusal || clock_now_ms() < applier->patient_until_ms);
}

void applier_run(struct applier *applier)
{
    applier->is_patient = may_be_patient(applier);
    applier->has_deferred = false;
    applier->next = 0;
    applier->is_waiting = false;
    memory_set_text(&applier->failure, NULL);
    json_object_clear(applier->resources);
    work(applier);
}

void applier_free(struct applier *applier)
{
    api_cancel(&applier->call);
    json_decref(applier->resources);
    free(applier->failure);
    arena_clear(&applier->arena);
    free(applier);
}
