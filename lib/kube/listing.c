#include "lib/kube/listing.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SIZE = 500,
    MAX_WAITS = 5,
};

static void ask_after(const struct listing *listing, int64_t delay_ms)
{
    timer_set(listing->timer, delay_ms);
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct listing *listing = context;
    const char *continuation = json_text_at(reply->object, "metadata.continue");
    const char *kind = json_text_at(reply->object, "kind");
    if (reply->status == 429 && reply->retry_after_ms > 0 && listing->waits++ < MAX_WAITS) {
        ask_after(listing, reply->retry_after_ms);
    } else if (reply->failure) {
        listing->on_end(reply, listing->context);
    } else if (*kind == '\0' || strcmp(kind, "Status") == 0) {
        listing->on_end(&(struct api_reply){.failure = "the answer is not a Kubernetes object"},
                        listing->context);
    } else if (text_equal(continuation, listing->continuation)) {
        listing->on_end(
            &(struct api_reply){.failure = "the server sends the same page again and again"},
            listing->context);
    } else {
        listing->on_page(reply->object, listing->context);
        memory_set_text(&listing->continuation, continuation);
        if (*continuation)
            ask_after(listing, 0);
        else
            listing->on_end(reply, listing->context);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct listing *listing = context;
    AUTO_ARENA struct arena arena = {0};
    const char *path = arena_format(&arena, "%s?limit=%d", listing->path, PAGE_SIZE);
    if (listing->label)
        path =
            arena_format(&arena, "%s&labelSelector=%s", path, api_escape(&arena, listing->label));
    if (listing->continuation)
        path =
            arena_format(&arena, "%s&continue=%s", path, api_escape(&arena, listing->continuation));
    struct api_request request = {.path = path,
                                  .accept = listing->accept,
                                  .timeout_ms = listing->timeout_ms,
                                  .on_reply = on_reply,
                                  .context = listing};
    api_send(&listing->api, &request, &listing->call);
}

void listing_start(struct listing *listing)
{
    listing->timer = memory_check(evtimer_new(listing->loop, on_timer, listing));
    ask_after(listing, 0);
}

void listing_stop(struct listing *listing)
{
    api_cancel(&listing->call);
    free(STEAL(listing->continuation));
    timer_free(&listing->timer);
}
