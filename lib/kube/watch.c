#include "lib/kube/watch.h"

#include "lib/base/backoff.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/listing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_RENEW_S = 45,
    ABSENT_POLL_MS = 2000,
    MAX_EVENT_BYTES = 16 << 20,
    SOUND_AFTER_MS = 900, /* a stream that ends sooner counts as a failure, or we would spin */
};

struct watch {
    struct watch_spec spec;
    struct listing listing;
    struct api_call call; /* the stream's */
    struct event *timer;
    struct backoff backoff;
    json_t *versions; /* a hash of that of each object that the owner knows, by key */
    json_t *unseen;   /* during a list, the keys that it has not shown yet */
    char *resume_at;  /* the version to watch from; NULL when a list must come first */
    struct buffer stream;
    int64_t opened_ms; /* when the server accepted the stream; 0 if it has not */
    bool healthy;
};

static void go_on_after(struct watch *watch, int64_t delay_ms)
{
    api_cancel(&watch->call);
    timer_set(watch->timer, delay_ms);
}

static void report_healthy(struct watch *watch)
{
    if (!watch->healthy)
        watch->spec.on_health(NULL, watch->spec.context);
    watch->healthy = true;
}

/* One failure is routine, and mended by the next attempt, and after a restart so are being
 * asked to wait and to list again. The owner hears of the rest. */
static void try_again(struct watch *watch, const char *failure, int retry_after_ms)
{
    int64_t delay_ms = backoff_next_ms(&watch->backoff);
    bool is_routine = retry_after_ms > 0 || text_after(failure, "too old resource version");
    if (watch->backoff.failures > (is_routine ? 3 : 1)) {
        AUTO_FREE char *message = memory_format("watch %s: %s", watch->spec.path, failure);
        watch->healthy = false;
        watch->spec.on_health(message, watch->spec.context);
    }
    go_on_after(watch, MAX(delay_ms, retry_after_ms));
}

static void list_again(struct watch *watch, const char *failure)
{
    memory_set_text(&watch->resume_at, NULL);
    listing_reset(&watch->listing);
    try_again(watch, failure, 0);
}

static void note_object(struct watch *watch, json_t *object, bool is_gone)
{
    const char *namespace = json_text_at(object, "metadata.namespace");
    json_int_t version = (json_int_t)text_hash(json_text_at(object, "metadata.resourceVersion"));
    AUTO_FREE char *key = memory_format("%s%s%s", namespace, *namespace ? "/" : "",
                                        json_text_at(object, "metadata.name"));
    const json_t *known = json_object_get(watch->versions, key);
    json_object_del(watch->unseen, key);
    is_gone = is_gone || (watch->spec.filter && !watch->spec.filter(object));
    if (is_gone ? !known : known && json_integer_value(known) == version)
        return;
    if (is_gone)
        json_object_del(watch->versions, key);
    else
        json_object_set_new(watch->versions, key, json_integer(version));
    watch->spec.on_change(key, is_gone ? NULL : object, watch->spec.context);
}

/* What the list did not show was deleted while we were not looking. */
static void finish_list(struct watch *watch, const char *version)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(watch->unseen, key, value) {
        json_object_del(watch->versions, key);
        watch->spec.on_change(key, NULL, watch->spec.context);
    }
    json_object_clear(watch->unseen);
    memory_set_text(&watch->resume_at, version);
    report_healthy(watch);
}

static void take_page(struct watch *watch, json_t *page)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_object_get(page, "items"), index, item)
        note_object(watch, item, false);
    if (!watch->listing.continuation)
        finish_list(watch, json_text_at(page, "metadata.resourceVersion"));
    go_on_after(watch, 0);
}

static void on_page(const struct api_reply *reply, void *context)
{
    struct watch *watch = context;
    if (reply->status == 404 && !watch->listing.continuation && !watch->spec.must_exist) {
        finish_list(watch, NULL);
        watch->backoff.failures = 0;
        go_on_after(watch, ABSENT_POLL_MS);
    } else if (reply->status == 404 || reply->status == 410) {
        list_again(watch, reply->failure);
    } else if (reply->failure) {
        try_again(watch, reply->failure, reply->retry_after_ms);
    } else if (*json_text_at(reply->object, "metadata.resourceVersion") == '\0') {
        list_again(watch, "the answer is not a list");
    } else {
        take_page(watch, reply->object);
    }
}

/* False if the stream has been given up. */
static bool take_event(const char *line, void *context)
{
    struct watch *watch = context;
    json_auto_t *event = json_decode(line, strlen(line));
    const char *type = json_text_at(event, "type");
    const char *version = json_text_at(event, "object.metadata.resourceVersion");
    if (text_equal(type, "ERROR") && json_integer_value(json_at(event, "object.code")) == 429) {
        json_int_t wait_s = json_integer_value(json_at(event, "object.details.retryAfterSeconds"));
        try_again(watch, json_text_at(event, "object.message"),
                  (int)MAX(0, MIN(wait_s, 60)) * 1000);
        return false;
    }
    /* Most often the version has expired. Whatever else it is, a list puts it right. */
    if (text_equal(type, "ERROR") || *version == '\0') {
        list_again(watch, *type ? json_text_at(event, "object.message") : "not a watch event");
        return false;
    }
    if (!text_equal(type, "BOOKMARK"))
        note_object(watch, json_object_get(event, "object"), text_equal(type, "DELETED"));
    memory_set_text(&watch->resume_at, version);
    watch->backoff.failures = 0;
    return true;
}

static void on_stream_data(const char *bytes, size_t length, void *context)
{
    struct watch *watch = context;
    if (watch->opened_ms == 0)
        watch->opened_ms = clock_now_ms();
    buffer_add(&watch->stream, bytes, length);
    if (memchr(bytes, '\n', length) && !buffer_take_lines(&watch->stream, take_event, watch))
        return;
    if (watch->stream.length > MAX_EVENT_BYTES)
        list_again(watch, "an event is larger than 16 MiB");
    else
        report_healthy(watch);
}

static void on_stream_end(const struct api_reply *reply, void *context)
{
    struct watch *watch = context;
    bool was_sound = watch->opened_ms != 0 && clock_now_ms() - watch->opened_ms >= SOUND_AFTER_MS;
    if (was_sound)
        watch->backoff.failures = 0;
    /* A server may answer 504 to a version that it has not reached; most just wait for it. */
    if (reply->status == 404 || reply->status == 410 || reply->status == 504)
        list_again(watch, reply->failure);
    else if (!was_sound)
        try_again(watch, reply->failure ? reply->failure : "the server ended the stream at once",
                  reply->retry_after_ms);
    else
        go_on_after(watch, 0);
}

static void ask_for_page(struct watch *watch)
{
    if (!watch->listing.continuation) {
        json_object_clear(watch->unseen);
        json_object_update(watch->unseen, watch->versions);
    }
    listing_ask(&watch->listing);
}

static void ask_for_stream(struct watch *watch)
{
    AUTO_ARENA struct arena arena = {0};
    buffer_clear(&watch->stream);
    watch->opened_ms = 0;
    struct api_request request = {
        .path = arena_format(
            &arena, "%swatch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
            listing_query(&arena, &watch->listing), watch->spec.renew_s,
            api_escape(&arena, watch->resume_at)),
        .accept = watch->spec.metadata_only ? API_METADATA_ONLY("PartialObjectMetadata") : NULL,
        /* A live server ends the stream on time. One that has not is behind a dead connection. */
        .timeout_ms = watch->spec.renew_s * 4000 / 3,
        .on_data = on_stream_data,
        .on_reply = on_stream_end,
        .context = watch,
    };
    api_send(&watch->listing.api, &request, &watch->call);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct watch *watch = context;
    if (watch->resume_at)
        ask_for_stream(watch);
    else
        ask_for_page(watch);
}

struct watch *watch_start(struct event_base *loop, struct api api, const struct watch_spec *spec)
{
    struct watch *watch = memory_alloc(sizeof *watch);
    watch->spec = *spec;
    watch->spec.renew_s = spec->renew_s ? spec->renew_s : DEFAULT_RENEW_S;
    watch->listing = (struct listing){
        .api = api,
        .path = spec->path,
        .name = spec->name,
        .label = spec->label,
        .accept = spec->metadata_only ? API_METADATA_ONLY("PartialObjectMetadataList") : NULL,
        .page_size = spec->page_size,
        .on_page = on_page,
        .context = watch,
    };
    watch->timer = memory_check(evtimer_new(loop, on_timer, watch));
    watch->backoff = (struct backoff){.first_ms = 100, .max_ms = 5000};
    watch->versions = json_object();
    watch->unseen = json_object();
    go_on_after(watch, 0);
    return watch;
}

void watch_stop(struct watch *watch)
{
    if (!watch)
        return;
    api_cancel(&watch->call);
    event_free(watch->timer);
    json_decref(watch->versions);
    json_decref(watch->unseen);
    free(watch->resume_at);
    listing_reset(&watch->listing);
    buffer_clear(&watch->stream);
    free(watch);
}
