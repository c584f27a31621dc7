#include "lib/kube/lease.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DURATION_S = 10,
    TRUSTED_MS = 8000, /* a leader stops acting before another may start */
    RENEW_MS = 2000,
    RELEASE_TIMEOUT_MS = 1000,
};

struct lease {
    struct arena arena;
    struct api api;
    const char *collection;
    const char *name;
    const char *path;
    const char *identity;
    struct event *timer;
    struct api_call call;
    int64_t seen_version;
    int64_t seen_since_ms;
    int64_t attempt_ms;
    int64_t renewed_ms;
    int64_t term;
    int64_t version;
    void (*on_released)(void *context);
    void *context;
    json_t *written; /* what the last attempt stored, or NULL if it failed */
};

static void rest(struct lease *lease)
{
    timer_set(lease->timer, RENEW_MS);
}

static void on_written(const struct api_reply *reply, void *context)
{
    struct lease *lease = context;
    if (!reply->failure) {
        lease->written = json_incref(reply->object);
        lease->renewed_ms = lease->attempt_ms;
        lease->version = object_version(reply->object);
        lease->term = lease->term ? lease->term : lease->version;
    }
    rest(lease);
}

static void claim(struct lease *lease, const json_t *stored)
{
    json_auto_t *object =
        stored ? json_deep_copy(stored) : json_pack("{s:{s:s}}", "metadata", "name", lease->name);
    json_object_set_new(object, "spec",
                        json_pack("{s:s, s:i, s:o}", "holderIdentity", lease->identity,
                                  "leaseDurationSeconds", DURATION_S, "renewTime",
                                  object_time_now(true)));
    struct api_request request = {.method = stored ? "PUT" : "POST",
                                  .path = stored ? lease->path : lease->collection,
                                  .body = object,
                                  .timeout_ms = TRUSTED_MS,
                                  .on_reply = on_written,
                                  .context = lease};
    api_send(&lease->api, &request, &lease->call);
}

static void on_read(const struct api_reply *reply, void *context)
{
    struct lease *lease = context;
    if (reply->failure && reply->status != 404) {
        rest(lease);
        return;
    }
    const json_t *stored = reply->failure ? NULL : reply->object;
    const char *leader = json_text_at(stored, "spec.holderIdentity");
    if (object_version(stored) != lease->seen_version) {
        lease->seen_version = object_version(stored);
        lease->seen_since_ms = clock_now_ms();
    }
    bool is_ours = text_equal(leader, lease->identity);
    lease->term = is_ours ? lease->term : 0;
    if (is_ours || *leader == '\0' || clock_now_ms() - lease->seen_since_ms > DURATION_S * 1000L)
        claim(lease, stored);
    else
        rest(lease);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct lease *lease = context;
    json_auto_t *written = STEAL(lease->written);
    lease->attempt_ms = clock_now_ms();
    /* A leader need not read first: the write fails if anyone else has written since. */
    if (written) {
        claim(lease, written);
        return;
    }
    struct api_request request = {
        .path = lease->path, .timeout_ms = TRUSTED_MS, .on_reply = on_read, .context = lease};
    api_send(&lease->api, &request, &lease->call);
}

char *lease_make_identity(int port)
{
    char host[HOST_NAME_MAX + 1] = "";
    AUTO_BUFFER struct buffer boot = {0};
    struct stat network = {0};
    struct error err;
    gethostname(host, sizeof host - 1);
    if (!file_read("/proc/sys/kernel/random/boot_id", &boot, &err) ||
        stat("/proc/self/ns/net", &network) != 0)
        buffer_format(&boot, "%" PRId64, clock_now_us());
    AUTO_FREE char *printable = text_printable(host);
    return memory_format("%s_%016" PRIx64 "_%ju_%d", printable, text_hash(buffer_text(&boot)),
                         (uintmax_t)network.st_ino, port);
}

struct lease *lease_start(struct event_base *loop, struct api api, const char *namespace,
                          const char *name, const char *identity)
{
    struct lease *lease = memory_alloc(sizeof *lease);
    struct arena *arena = &lease->arena;
    lease->api = api;
    lease->collection =
        arena_format(arena, "/apis/coordination.k8s.io/v1/namespaces/%s/leases", namespace);
    lease->name = arena_copy(arena, name);
    lease->path = arena_format(arena, "%s/%s", lease->collection, name);
    lease->identity = arena_copy(arena, identity);
    lease->timer = memory_check(evtimer_new(loop, on_timer, lease));
    event_active(lease->timer, EV_TIMEOUT, 0);
    return lease;
}

int64_t lease_term(const struct lease *lease)
{
    return lease && clock_now_ms() - lease->renewed_ms < TRUSTED_MS ? lease->term : 0;
}

int64_t lease_version(const struct lease *lease)
{
    return lease->version;
}

static void on_release_reply(const struct api_reply *reply, void *context)
{
    (void)reply;
    const struct lease *lease = context;
    lease->on_released(lease->context);
}

void lease_release(struct lease *lease, void (*on_done)(void *context), void *context)
{
    static const char holder[] = "/spec/holderIdentity";
    json_auto_t *patch =
        json_pack("[{s:s, s:s, s:s}, {s:s, s:s, s:s}]", "op", "test", "path", holder, "value",
                  lease->identity, "op", "replace", "path", holder, "value", "");
    struct api_request request = {.method = "PATCH",
                                  .path = lease->path,
                                  .content_type = "application/json-patch+json",
                                  .body = patch,
                                  .timeout_ms = RELEASE_TIMEOUT_MS,
                                  .on_reply = on_release_reply,
                                  .context = lease};
    evtimer_del(lease->timer);
    lease->term = 0;
    lease->on_released = on_done;
    lease->context = context;
    api_send(&lease->api, &request, &lease->call);
}

void lease_stop(struct lease *lease)
{
    if (!lease)
        return;
    api_cancel(&lease->call);
    event_free(lease->timer);
    json_decref(lease->written);
    arena_clear(&lease->arena);
    free(lease);
}
