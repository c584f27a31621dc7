#include "hooks/guards/fetches.h"

#include "lib/base/clock.h"

#include <stdlib.h>
#include <utlist.h>

struct fetches {
    struct api api;
    struct map by_key;
};

/* It lasts while it has waiters. */
struct fetch {
    struct fetches *fetches;
    struct arena arena;
    const char *key;
    struct api_request request;
    struct api_call call;
    int64_t sent_us;
    bool is_replying;
    struct fetch_waiter *waiters;
};

struct fetches *fetches_new(struct hook *hook)
{
    struct fetches *fetches = arena_alloc(&hook->arena, sizeof *fetches);
    fetches->api = hook->context->api;
    return fetches;
}

static void send_request(struct fetch *fetch)
{
    fetch->sent_us = clock_now_us();
    api_send(&fetch->fetches->api, &fetch->request, &fetch->call);
}

static void release(struct fetch *fetch)
{
    map_remove(&fetch->fetches->by_key, fetch->key);
    api_cancel(&fetch->call);
    json_decref((json_t *)fetch->request.body);
    arena_clear(&fetch->arena);
    free(fetch);
}

/* It starts over after each callback, which may have changed the list. One that joins in a callback
 * is left for the next request, or a review that asks again at once would never end. */
static void on_reply(const struct api_reply *reply, void *context)
{
    struct fetch *fetch = context;
    fetch->is_replying = true;
    for (struct fetch_waiter *waiter = fetch->waiters; waiter;) {
        if (waiter->not_before_us > fetch->sent_us) {
            waiter = waiter->next;
            continue;
        }
        fetches_leave(waiter);
        waiter->on_reply(reply, fetch->sent_us, waiter->context);
        waiter = fetch->waiters;
    }
    fetch->is_replying = false;
    if (fetch->waiters)
        send_request(fetch);
    else
        release(fetch);
}

static struct fetch *start(struct fetches *fetches, const char *key,
                           const struct api_request *request)
{
    struct fetch *fetch = memory_alloc(sizeof *fetch);
    struct arena *arena = &fetch->arena;
    fetch->fetches = fetches;
    fetch->key = arena_copy(arena, key);
    fetch->request = (struct api_request){.method = request->method,
                                          .path = arena_copy(arena, request->path),
                                          .body = json_incref((json_t *)request->body),
                                          .on_reply = on_reply,
                                          .context = fetch};
    FOR_EACH(field, &request->fields)
        texts_add(arena, &fetch->request.fields, arena_copy(arena, *field));
    map_add(&fetches->by_key, key, fetch);
    send_request(fetch);
    return fetch;
}

void fetches_join(struct fetches *fetches, const char *key, const struct api_request *request,
                  struct fetch_waiter *waiter)
{
    struct fetch *fetch = map_get(&fetches->by_key, key);
    waiter->fetch = fetch ? fetch : start(fetches, key, request);
    if (waiter->fetch->is_replying)
        waiter->not_before_us = waiter->fetch->sent_us + 1;
    DL_APPEND(waiter->fetch->waiters, waiter);
}

void fetches_leave(struct fetch_waiter *waiter)
{
    struct fetch *fetch = STEAL(waiter->fetch);
    if (!fetch)
        return;
    DL_DELETE(fetch->waiters, waiter);
    if (!fetch->waiters && !fetch->is_replying)
        release(fetch);
}
