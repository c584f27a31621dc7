#include "lib/kube/api.h"

#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <event2/http.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    MAX_CHECKS_NAMED = 3,
};

/* A health endpoint answers with a line for each check, and "[-]" marks those that fail. */
static const char *describe_plain_body(struct arena *arena, const char *body)
{
    struct texts lines = texts_split(arena, arena_format(arena, "%.16000s", body), "\r\n");
    struct texts failing = {0};
    FOR_EACH(line, &lines) {
        struct texts words = texts_split(arena, text_after(*line, "[-]"), " ");
        if (words.count > 0 && failing.count < MAX_CHECKS_NAMED)
            texts_add(arena, &failing, words.items[0]);
    }
    if (failing.count > 0)
        return arena_format(arena, "failing checks: %s", texts_join(arena, &failing, ", "));
    return arena_format(arena, "%.200s", lines.count > 0 ? lines.items[0] : "no reason given");
}

static void on_done(const struct http_response *response, void *context)
{
    const struct api_call *call = context;
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *object = json_decode(response->body, response->length);
    struct api_reply reply = {
        .status = response->status,
        .failure = response->failure,
        .untrusted = response->untrusted || response->status == 401,
        .unreachable = response->unreachable,
        .is_own_fault = response->is_own_fault,
        .retry_after_ms = response->retry_after_ms,
        .object = response->failure ? NULL : object,
    };
    if (!reply.failure && reply.status / 100 != 2) {
        const char *message = json_text_at(object, "message");
        reply.failure = arena_format(
            &arena, "%.1000s (HTTP %d)",
            *message ? message : describe_plain_body(&arena, response->body), reply.status);
    }
    call->on_reply(&reply, call->context);
}

static void on_data(const char *bytes, size_t length, void *context)
{
    const struct api_call *call = context;
    call->on_data(bytes, length, call->context);
}

static char *format_body(const struct api_request *request)
{
    return text_equal(request->content_type, API_APPLY_PATCH)
               ? json_dump_safely(request->body, JSON_COMPACT)
               : json_dumps(request->body, JSON_COMPACT);
}

void api_send(const struct api *api, const struct api_request *request, struct api_call *call)
{
    api_cancel(call);
    call->on_data = request->on_data;
    call->on_reply = request->on_reply;
    call->context = request->context;
    AUTO_FREE char *body = request->body ? format_body(request) : NULL;
    const char *content_type = request->content_type ? request->content_type : "application/json";
    struct http_request transfer = {
        .method = request->method,
        .path = request->path,
        .accept = request->accept ? request->accept : "application/json",
        .content_type = body ? content_type : NULL,
        .fields = request->fields,
        .body = body,
        .timeout_ms = request->timeout_ms ? request->timeout_ms : DEFAULT_TIMEOUT_MS,
        .on_data = request->on_data ? on_data : NULL,
        .on_done = on_done,
        .context = call,
    };
    http_start(api->http, api->peer, &transfer, &call->transfer);
}

void api_cancel(struct api_call *call)
{
    http_cancel(&call->transfer);
}

struct fetch {
    json_t *object;
    struct error *err;
    bool has_ended;
};

static void on_fetched(const struct api_reply *reply, void *context)
{
    struct fetch *fetch = context;
    fetch->has_ended = true;
    if (reply->failure || !reply->object)
        error_write(fetch->err, "%s", reply->failure ? reply->failure : "the answer is not JSON");
    else
        fetch->object = json_incref(reply->object);
}

bool api_fetch(const struct http_peer *peer, struct api_request request, json_t **object,
               struct error *err)
{
    struct event_base *loop = memory_check(event_base_new());
    struct api api = {.peer = peer};
    struct api_call call = {0};
    struct fetch fetch = {.err = err};
    request.on_reply = on_fetched;
    request.context = &fetch;
    if (http_client_new(loop, &api.http, err)) {
        api_send(&api, &request, &call);
        while (!fetch.has_ended)
            event_base_loop(loop, EVLOOP_ONCE);
    }
    http_client_free(api.http);
    event_base_free(loop);
    *object = fetch.object;
    return fetch.object != NULL;
}

struct api_request api_store_request(struct arena *arena, const char *collection,
                                     const json_t *object)
{
    bool exists = *json_text_at(object, "metadata.resourceVersion") != '\0';
    const char *name = api_escape(arena, json_text_at(object, "metadata.name"));
    const char *path = arena_format(arena, "%s%s%s?fieldManager=davit&fieldValidation=Strict",
                                    collection, exists ? "/" : "", exists ? name : "");
    return (struct api_request){.method = exists ? "PUT" : "POST", .path = path, .body = object};
}

const char *api_escape(struct arena *arena, const char *text)
{
    return arena_take(arena, memory_check(evhttp_encode_uri(text)));
}

const char *api_path_of_key(struct arena *arena, const char *plural, const char *key)
{
    size_t length = strcspn(key, "/");
    return arena_format(arena, "/api/v1/namespaces/%.*s/%s/%s", (int)length, key, plural,
                        api_escape(arena, key + length + 1));
}
