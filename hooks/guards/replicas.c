#include "hooks/guards/replicas.h"

#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/lease.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <stdlib.h>

#define LEASES "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
#define LABEL "davit-guards"
#define NAME_PREFIX "davit-guards-"

enum {
    RENEW_MS = 2000,
    MAX_MISSED_RENEWALS = 8,
};

struct replica {
    char *id;
    enum replica_state state;
    int missed;
};

struct replicas {
    struct hook *hook;
    char *holder;
    char *own_id;
    struct map others; /* by id */
    struct watch *watch;
    bool has_synced;
    struct event *timer;
    struct api_call renewal;
    struct api_call removal;
    char *watch_failure;
    char *renewal_failure;
};

static void note_failure(const struct replicas *replicas, char **slot, const char *failure)
{
    if (!*slot != !failure)
        hook_wake(replicas->hook, 0);
    memory_set_text(slot, failure);
}

static void on_renewed(const struct api_reply *reply, void *context)
{
    struct replicas *replicas = context;
    note_failure(replicas, &replicas->renewal_failure, reply->failure);
    if (map_count(&replicas->others) > 0)
        timer_set(replicas->timer, RENEW_MS);
}

static void renew(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct replicas *replicas = context;
    AUTO_FREE char *path =
        memory_format(LEASES "/" NAME_PREFIX "%s?fieldManager=davit&force=true", replicas->own_id);
    json_auto_t *lease = json_pack(
        "{s:s, s:s, s:{s:s+, s:{s:s}}, s:{s:s, s:o}}", "apiVersion", "coordination.k8s.io/v1",
        "kind", "Lease", "metadata", "name", NAME_PREFIX, replicas->own_id, "labels", LABEL, "v1",
        "spec", "holderIdentity", replicas->holder, "renewTime", object_time_now(true));
    api_send(&replicas->hook->context->api,
             &(struct api_request){.method = "PATCH",
                                   .path = path,
                                   .content_type = API_APPLY_PATCH,
                                   .body = lease,
                                   .timeout_ms = 2 * RENEW_MS,
                                   .on_reply = on_renewed,
                                   .context = replicas},
             &replicas->renewal);
}

static struct replica *follow(struct replicas *replicas, const char *id)
{
    struct replica *replica = map_get(&replicas->others, id);
    if (replica)
        return replica;
    if (map_count(&replicas->others) == 0)
        timer_set(replicas->timer, 0);
    replica = memory_alloc(sizeof *replica);
    replica->id = memory_copy_text(id);
    map_add(&replicas->others, id, replica);
    return replica;
}

static void on_lease(const char *key, json_t *object, void *context)
{
    struct replicas *replicas = context;
    const char *id = text_after(key, "kube-system/" NAME_PREFIX);
    struct replica *replica = NULL;
    if (!id || !object)
        return;
    if (text_equal(id, replicas->own_id)) {
        MAP_EACH(replica, &replicas->others)
            if (++replica->missed == MAX_MISSED_RENEWALS)
                hook_wake(replicas->hook, 0);
        return;
    }
    replica = follow(replicas, id);
    if (!replicas->has_synced)
        return; /* it may have been lying there for long */
    if (replica->state != REPLICA_ALIVE)
        hook_wake(replicas->hook, 0);
    replica->state = REPLICA_ALIVE;
    replica->missed = 0;
}

static void on_health(const char *failure, void *context)
{
    struct replicas *replicas = context;
    replicas->has_synced = replicas->has_synced || !failure;
    note_failure(replicas, &replicas->watch_failure, failure);
}

void replicas_listen(struct replicas *replicas)
{
    const struct hook_context *context = replicas->hook->context;
    struct watch_spec spec = {.path = LEASES,
                              .label = LABEL,
                              .metadata_only = true,
                              .on_change = on_lease,
                              .on_health = on_health,
                              .context = replicas};
    if (!replicas->watch)
        replicas->watch = watch_start(context->loop, context->api, &spec);
}

enum replica_state replicas_check(struct replicas *replicas, const char *id)
{
    replicas_listen(replicas);
    return follow(replicas, id)->state;
}

void replicas_begin_run(struct replicas *replicas)
{
    struct replica *replica = NULL;
    MAP_EACH(replica, &replicas->others)
        if (replica->missed >= MAX_MISSED_RENEWALS)
            replica->state = REPLICA_GONE;
}

static void release(void *replica)
{
    free(((struct replica *)replica)->id);
    free(replica);
}

/* A Lease that stays behind only costs the next replica a few renewals. */
static void on_removed(const struct api_reply *reply, void *context)
{
    (void)reply;
    replicas_forget_gone(context);
}

void replicas_forget_gone(struct replicas *replicas)
{
    AUTO_ARENA struct arena arena = {0};
    struct replica *replica = NULL;
    MAP_EACH(replica, &replicas->others)
        if (replica->state == REPLICA_GONE)
            break;
    if (!replica)
        return;
    api_send(&replicas->hook->context->api,
             &(struct api_request){.method = "DELETE",
                                   .path = arena_format(&arena, LEASES "/" NAME_PREFIX "%s",
                                                        api_escape(&arena, replica->id)),
                                   .on_reply = on_removed,
                                   .context = replicas},
             &replicas->removal);
    release(map_remove(&replicas->others, replica->id));
}

const char *replicas_own_id(const struct replicas *replicas)
{
    return replicas->own_id;
}

const char *replicas_failure(const struct replicas *replicas)
{
    return replicas->watch_failure ? replicas->watch_failure : replicas->renewal_failure;
}

struct replicas *replicas_new(struct hook *hook)
{
    struct replicas *replicas = memory_alloc(sizeof *replicas);
    replicas->hook = hook;
    replicas->holder = lease_make_identity(plan_serving_address(hook->context->inputs.plan).port);
    replicas->own_id = memory_format("%016" PRIx64, text_hash(replicas->holder));
    replicas->timer = memory_check(evtimer_new(hook->context->loop, renew, replicas));
    return replicas;
}

void replicas_free(struct replicas *replicas)
{
    api_cancel(&replicas->renewal);
    api_cancel(&replicas->removal);
    watch_stop(replicas->watch);
    event_free(replicas->timer);
    map_clear(&replicas->others, release);
    free(replicas->holder);
    free(replicas->own_id);
    free(replicas->watch_failure);
    free(replicas->renewal_failure);
    free(replicas);
}
