#include "hooks/service_ca/workers.h"

#include "admission/plugins/service_ca.h"
#include "hooks/common/ensure.h"
#include "hooks/service_ca/bundle.h"
#include "hooks/service_ca/secret.h"
#include "hooks/service_ca/serving.h"
#include "hooks/webhook/rules.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

#include <string.h>

#define ADMISSION "/apis/admissionregistration.k8s.io/v1/"

enum {
    PARALLEL = 4,
    PAGE_SIZE = 200,
    KEY_GAP_MS = 100, /* so that a fight with another controller stays slow */
    MAX_REPEATS = 20,
    FOREIGN_POLL_MS = 5000,
};

/* Rows of `kinds`. */
enum {
    PUBLISHED,
    SERVICES,
    SECRETS,
    WORKER_COUNT = 8,
};

/* Works on the objects of one kind. */
struct worker {
    struct workers *workers;
    const struct kind *kind;
    struct collection collection;
    struct queue *queue;
    struct informer *informer;
};

struct workers {
    struct hook *hook;
    bool (*may_work)(struct hook *hook);
    struct arena arena;        /* until the next restart */
    struct identity authority; /* zeroed while davit signs nothing */
    const char *signer;
    struct informer *namespaces;
    json_t *published; /* for each namespace that has the ConfigMap, whether that is as wanted */
    json_t *services;  /* the key of its Service, for each Secret that names one */
    struct worker each[WORKER_COUNT];
};

/* The object that a task is about. */
struct target {
    struct workers *workers;
    const struct kind *kind;
    const char *namespace;
    struct ensure ensure;
};

struct kind {
    const char *name;
    const char *path;
    bool (*filter)(const json_t *object);
    bool (*serve)(struct task *task, struct target *target);
    void (*put)(json_t *object, const char *bundle);
    void (*on_change)(const char *key, json_t *object, void *worker); /* NULL to queue it */
};

static bool publish(struct task *task, struct target *target)
{
    const struct workers *workers = target->workers;
    const json_t *is_good = json_object_get(workers->published, target->namespace);
    bool is_gone = informer_is_current(workers->namespaces) &&
                   !informer_get(workers->namespaces, target->namespace);
    if (is_gone || json_is_true(is_good))
        return ensure_needless(task, target->ensure.subject);
    target->ensure.want = bundle_want_published;
    target->ensure.context = (void *)workers->authority.certificate;
    target->ensure.known = is_good || task->repeats > 0 ? NULL : json_null();
    return ensure_object(task, &target->ensure);
}

static json_t *want_injected(const json_t *stored, void *context)
{
    const struct target *target = context;
    json_t *wanted = json_deep_copy(stored);
    if (target->kind->filter(stored))
        target->kind->put(wanted, target->workers->authority.certificate);
    return wanted;
}

static bool inject(struct task *task, struct target *target)
{
    target->ensure.want = want_injected;
    target->ensure.context = target;
    return ensure_object(task, &target->ensure);
}

/* A step. `*problem` is NULL if the Service has its certificate. */
static bool ensure_secret(struct task *task, const struct target *target, const json_t *service,
                          const char **problem)
{
    struct arena *arena = &task->arena;
    const char *name = serving_secret_name(service);
    const char *path =
        arena_format(arena, "/api/v1/namespaces/%s/secrets/%s", target->namespace, name);
    const json_t *stored = NULL;
    struct error err;
    bool is_named = serving_check_name(name, &err);
    if (is_named && !task_read(task, path, &stored))
        return false;
    const struct api_reply *decision = task_recall(task, "decide");
    if (!decision) { /* only once, as it may make a key */
        json_auto_t *wanted = NULL;
        bool can = is_named && serving_want_secret(service, stored, &target->workers->authority,
                                                   time(NULL), &wanted, &err);
        decision =
            task_remember(task, "decide",
                          &(struct api_reply){.object = wanted, .failure = can ? NULL : err.text});
    }
    if (stored && !serving_owns(service, stored))
        task_again(task, FOREIGN_POLL_MS); /* no watch tells of such a Secret */
    *problem = decision->failure;
    return !decision->object || secret_store(task, target->namespace, decision->object, problem);
}

static bool certify(struct task *task, struct target *target)
{
    const json_t *service = NULL;
    const char *problem = NULL;
    const char *subject =
        arena_format(&task->arena, "the certificate of %s", target->ensure.subject);
    if (!ensure_read(task, &target->ensure, &service))
        return false;
    if (!serving_secret_name(service) || json_at(service, "metadata.deletionTimestamp"))
        return ensure_needless(task, subject) && ensure_needless(task, target->ensure.subject);
    if (!ensure_secret(task, target, service, &problem))
        return false;
    json_auto_t *wanted = serving_want_service(service, target->workers->signer, problem);
    /* Each write comes back as a new task, so a message that is never the same would not end. */
    bool is_echo = problem && serving_problem(service) && !task->is_retry;
    target->ensure.want = want_given;
    target->ensure.context = is_echo ? (json_t *)service : wanted;
    return ensure_object(task, &target->ensure) &&
           (problem ? ensure_refused(task, subject, problem) : ensure_needless(task, subject));
}

static bool reconcile(struct task *task)
{
    const struct worker *worker = task->context;
    const struct kind *kind = worker->kind;
    struct arena *arena = &task->arena;
    const char *slash = strchr(task->key, '/');
    struct target target = {
        worker->workers, kind,
        .ensure = {.subject = arena_format(arena, "%s %s", kind->name, task->key),
                   .collection = kind->path,
                   .name = slash ? slash + 1 : task->key,
                   .is_optional = true}};
    if (slash) {
        target.namespace = arena_slice(arena, task->key, (size_t)(slash - task->key));
        target.ensure.collection = arena_format(arena, "/api/v1/namespaces/%s%s", target.namespace,
                                                strrchr(kind->path, '/'));
    }
    if (!worker->informer || !worker->workers->may_work(task->hook))
        return ensure_needless(task, target.ensure.subject);
    if (task->repeats >= MAX_REPEATS)
        return ensure_refused(task, target.ensure.subject,
                              "something else keeps changing it, or its namespace does not exist");
    return kind->serve(task, &target);
}

static void on_object(const char *key, json_t *object, void *worker)
{
    (void)object;
    queue_hasten(((struct worker *)worker)->queue, key, 0);
}

static void on_namespace(const char *name, json_t *object, void *context)
{
    struct workers *workers = context;
    AUTO_FREE char *key = memory_format("%s/" SERVICE_CA_CONFIG_MAP, name);
    if (object && !json_is_true(json_object_get(workers->published, name)))
        queue_add(workers->each[PUBLISHED].queue, key, 0);
}

/* These come whole, so that a start needs no request for each namespace. */
static void on_published(const char *key, json_t *object, void *worker)
{
    struct workers *workers = ((struct worker *)worker)->workers;
    AUTO_FREE char *namespace = memory_check(strndup(key, strcspn(key, "/")));
    json_auto_t *wanted = bundle_want_published(object, (void *)workers->authority.certificate);
    bool is_good = json_equal(wanted, object);
    if (object)
        json_object_set_new(workers->published, namespace, json_boolean(is_good));
    else
        json_object_del(workers->published, namespace);
    if (!is_good)
        on_object(key, object, worker);
}

static void on_secret(const char *key, json_t *object, void *worker)
{
    struct workers *workers = ((struct worker *)worker)->workers;
    const char *name = serving_service_name(object);
    struct error err;
    const char *service = json_string_value(json_object_get(workers->services, key));
    if (service)
        queue_hasten(workers->each[SERVICES].queue, service, 0);
    json_object_del(workers->services, key);
    if (!name || !serving_check_name(name, &err))
        return;
    json_t *named = json_sprintf("%s/%s", json_text_at(object, "metadata.namespace"), name);
    json_object_set_new(workers->services, key, named);
    queue_hasten(workers->each[SERVICES].queue, json_string_value(named), 0);
}

static bool is_asking_service(const json_t *object)
{
    return serving_secret_name(object) != NULL;
}

static bool is_serving_secret(const json_t *object)
{
    return serving_service_name(object) != NULL;
}

static bool is_asking_config_map(const json_t *object)
{
    return !text_equal(json_text_at(object, "metadata.name"), SERVICE_CA_CONFIG_MAP) &&
           bundle_is_asked(object);
}

/* With this bundle in its own registration, davit could not be called. */
static bool is_asking_webhooks(const json_t *object)
{
    return !text_equal(json_text_at(object, "metadata.name"), REGISTRATION_NAME) &&
           bundle_is_asked_in_beta(object);
}

static const struct kind kinds[] = {
    [PUBLISHED] = {"ConfigMap", "/api/v1/configmaps", NULL, publish, .on_change = on_published},
    [SERVICES] = {"Service", "/api/v1/services", is_asking_service, .serve = certify},
    [SECRETS] = {"Secret", "/api/v1/secrets", is_serving_secret, .on_change = on_secret},
    {"ConfigMap", "/api/v1/configmaps", is_asking_config_map, inject,
     .put = bundle_put_in_config_map},
    {"MutatingWebhookConfiguration", ADMISSION "mutatingwebhookconfigurations", is_asking_webhooks,
     inject, .put = bundle_put_in_webhooks},
    {"ValidatingWebhookConfiguration", ADMISSION "validatingwebhookconfigurations",
     is_asking_webhooks, inject, .put = bundle_put_in_webhooks},
    {"CustomResourceDefinition", API_CRDS, bundle_is_asked_in_beta, inject,
     .put = bundle_put_in_crd},
    {"APIService", API_APISERVICES, bundle_is_asked, inject, .put = bundle_put_in_apiservice},
};
_Static_assert(COUNT_OF(kinds) == WORKER_COUNT, "each kind has a worker");

void workers_stop(struct workers *workers)
{
    json_object_clear(workers->published);
    json_object_clear(workers->services);
    hook_release(workers->hook, STEAL(workers->namespaces));
    for (size_t i = 0; i < WORKER_COUNT; i++)
        hook_release(workers->hook, STEAL(workers->each[i].informer));
}

void workers_restart(struct workers *workers, const struct identity *authority)
{
    struct arena *arena = &workers->arena;
    arena_clear(arena);
    workers->authority = authority ? (struct identity){arena_copy(arena, authority->certificate),
                                                       arena_copy(arena, authority->key)}
                                   : (struct identity){0};
    workers->signer = authority ? pem_common_name(arena, authority->certificate) : NULL;
    workers_stop(workers);
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        struct worker *worker = &workers->each[i];
        struct subscriber subscriber = {
            .on_change = kinds[i].on_change ? kinds[i].on_change : on_object, .context = worker};
        if (authority || i == PUBLISHED)
            worker->informer = informer_start(workers->hook, &worker->collection, subscriber);
    }
}

bool workers_await(struct task *run, struct workers *workers)
{
    /* Until then, every namespace would seem to lack its ConfigMap. */
    if (!informer_await(run, workers->each[PUBLISHED].informer))
        return false;
    if (!workers->namespaces)
        workers->namespaces =
            informer_start(run->hook, &all_namespaces,
                           (struct subscriber){.on_change = on_namespace, .context = workers});
    if (!informer_await(run, workers->namespaces))
        return false;
    for (const struct worker *each = workers->each; each < workers->each + WORKER_COUNT; each++)
        if ((each->informer && !informer_await(run, each->informer)) ||
            !hook_await_queue(run, each->queue))
            return false;
    return true;
}

static void release(void *context)
{
    arena_clear(&((struct workers *)context)->arena);
}

struct workers *workers_new(struct hook *hook, bool (*may_work)(struct hook *hook))
{
    static const struct queue_type queue_type = {reconcile, PARALLEL, .key_gap_ms = KEY_GAP_MS};
    struct workers *workers = hook_own(hook, arena_alloc(&hook->arena, sizeof *workers), release);
    *workers = (struct workers){hook, may_work, .published = hook_own_json(hook, json_object()),
                                .services = hook_own_json(hook, json_object())};
    for (size_t i = 0; i < WORKER_COUNT; i++)
        workers->each[i] = (struct worker){
            workers, &kinds[i], .queue = hook_queue(hook, &queue_type, &workers->each[i]),
            .collection.watch = {.path = kinds[i].path,
                                 .name = i == PUBLISHED ? SERVICE_CA_CONFIG_MAP : NULL,
                                 .metadata_only = i != PUBLISHED,
                                 .filter = kinds[i].filter,
                                 .page_size = PAGE_SIZE}};
    return workers;
}
