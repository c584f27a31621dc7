#include "hooks/webhook/replicas.h"

#include "hooks/common/informer.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/lease.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>

#define LEASES "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
#define LABEL "davit-guards"
#define NAME_PREFIX "davit-guards-"

struct replicas {
    struct hook *hook;
    const char *holder;
    const char *own_id;
    struct census census;
    json_t *followed; /* the ids, as keys */
    struct informer *informer;
    struct informer *server_informer;
    struct queue *renewals; /* both by id */
    struct queue *removals;
    char *watch_failure;
    char *renewal_failure;
};

static const struct collection leases = {.watch = {.path = LEASES, .label = LABEL}};

/* The label that says whose they are has had two names, but this one has stayed. */
static const struct collection server_leases = {
    .watch = {.path = LEASES, .label = "kubernetes.io/hostname"}};

static void note_failure(const struct replicas *replicas, char **slot, const char *failure)
{
    if (!*slot != !failure)
        hook_wake(replicas->hook, 0);
    memory_set_text(slot, failure);
}

static bool renew(struct task *task)
{
    struct replicas *replicas = task->context;
    AUTO_FREE char *path =
        memory_format(LEASES "/" NAME_PREFIX "%s?fieldManager=davit&force=true", task->key);
    json_auto_t *lease = json_pack(
        "{s:s, s:s, s:{s:s+, s:{s:s}}, s:{s:s, s:o}}", "apiVersion", "coordination.k8s.io/v1",
        "kind", "Lease", "metadata", "name", NAME_PREFIX, task->key, "labels", LABEL, "v1", "spec",
        "holderIdentity", replicas->holder, "renewTime", object_time_now(true));
    json_auto_t *facts =
        census_make_lease(&replicas->census, task->hook->context->inputs.webhook_port);
    json_object_update_recursive(lease, facts);
    struct api_request request = {.method = "PATCH",
                                  .path = path,
                                  .content_type = API_APPLY_PATCH,
                                  .body = lease,
                                  .timeout_ms = 2 * CENSUS_RENEW_MS};
    const struct api_reply *reply = task_request(task, path, request);
    if (!reply)
        return false;
    note_failure(replicas, &replicas->renewal_failure, reply->failure);
    if (json_object_size(replicas->followed) > 0)
        task_again(task, CENSUS_RENEW_MS);
    return true;
}

/* A Lease that stays behind only costs the next replica a few renewals, so a failure is ignored. */
static bool remove_lease(struct task *task)
{
    struct arena *arena = &task->arena;
    const char *path =
        arena_format(arena, LEASES "/" NAME_PREFIX "%s", api_escape(arena, task->key));
    return task_request(task, path, (struct api_request){.method = "DELETE", .path = path}) != NULL;
}

static void on_server_lease(const char *key, json_t *object, void *context)
{
    struct replicas *replicas = context;
    struct tm parts = {0};
    const char *fraction = strptime(json_text_at(object, "spec.renewTime"), "%FT%T", &parts);
    if (fraction && informer_is_current(replicas->server_informer))
        census_note_server(&replicas->census, key,
                           1000 * timegm(&parts) + (int64_t)(1000 * strtod(fraction, NULL)));
}

static void follow(struct replicas *replicas, const char *id)
{
    struct subscriber subscriber = {
        .on_change = on_server_lease, .context = replicas, .is_optional = true};
    if (!replicas->server_informer)
        replicas->server_informer = informer_start(replicas->hook, &server_leases, subscriber);
    if (json_object_size(replicas->followed) == 0)
        queue_hasten(replicas->renewals, replicas->own_id, 0);
    json_object_set(replicas->followed, id, json_true());
}

/* Our own renewal counts only while we would have seen those of the servers too. */
static void on_lease(const char *key, json_t *object, void *context)
{
    struct replicas *replicas = context;
    const char *id = text_after(key, "kube-system/" NAME_PREFIX);
    bool has_changed = false;
    if (!id || !object)
        return;
    if (!text_equal(id, replicas->own_id)) {
        follow(replicas, id);
        has_changed = census_note_replica(&replicas->census, id, object,
                                          informer_is_current(replicas->informer));
    } else if (informer_is_current(replicas->server_informer)) {
        has_changed = census_note_own_renewal(&replicas->census);
    }
    if (has_changed)
        hook_wake(replicas->hook, 0);
}

static void on_health(const char *failure, void *context)
{
    struct replicas *replicas = context;
    note_failure(replicas, &replicas->watch_failure, failure);
}

void replicas_listen(struct replicas *replicas)
{
    struct subscriber subscriber = {
        .on_change = on_lease, .on_health = on_health, .context = replicas, .is_optional = true};
    if (!replicas->informer)
        replicas->informer = informer_start(replicas->hook, &leases, subscriber);
}

enum replica_state replicas_check(struct replicas *replicas, const char *id)
{
    replicas_listen(replicas);
    follow(replicas, id);
    return census_check(&replicas->census, id);
}

void replicas_forget_ended(struct replicas *replicas, const json_t *kept)
{
    const char *id = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(replicas->followed, next, id, value) {
        if (census_check(&replicas->census, id) < REPLICA_GONE || json_object_get(kept, id))
            continue;
        queue_add(replicas->removals, id, 0);
        census_forget(&replicas->census, id);
        json_object_del(replicas->followed, id);
    }
}

bool replicas_await_change(struct task *run, const struct replicas *replicas)
{
    const char *failure =
        replicas->watch_failure ? replicas->watch_failure : replicas->renewal_failure;
    run->subject = "find out whether another replica is alive";
    return failure ? task_fail(run, "%s", failure) : task_pause(run);
}

bool replicas_are_known(const struct replicas *replicas)
{
    return json_object_size(replicas->followed) > 0;
}

const char *replicas_own_id(const struct replicas *replicas)
{
    return replicas->own_id;
}

const struct census *replicas_census(const struct replicas *replicas)
{
    return &replicas->census;
}

const char *replicas_make_id(struct arena *arena, const struct plan *plan)
{
    AUTO_FREE char *holder = lease_make_identity(plan_serving_address(plan).port);
    return arena_format(arena, "%016" PRIx64, text_hash(holder));
}

static void release(void *resource)
{
    struct replicas *replicas = resource;
    census_clear(&replicas->census);
    free(replicas->watch_failure);
    free(replicas->renewal_failure);
}

struct replicas *replicas_new(struct hook *hook)
{
    static const struct queue_type renewals = {.reconcile = renew};
    static const struct queue_type removals = {.reconcile = remove_lease};
    const struct plan *plan = hook->context->inputs.plan;
    struct arena *arena = &hook->arena;
    struct replicas *replicas = arena_alloc(arena, sizeof *replicas);
    replicas->hook = hook;
    replicas->holder = arena_take(arena, lease_make_identity(plan_serving_address(plan).port));
    replicas->own_id = replicas_make_id(arena, plan);
    replicas->census.has_server_lease = plan_gate_is_on(plan, "APIServerIdentity");
    replicas->followed = hook_own_json(hook, json_object());
    replicas->renewals = hook_background_queue(hook, &renewals, replicas);
    replicas->removals = hook_background_queue(hook, &removals, replicas);
    return hook_own(hook, replicas, release);
}
