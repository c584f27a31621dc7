#include "lib/kube/listing.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

enum {
    DEFAULT_PAGE_SIZE = 500
};

const char *listing_query(struct arena *arena, const struct listing *listing)
{
    const char *query = arena_format(arena, "%s?", listing->path);
    if (listing->name)
        query = arena_format(arena, "%sfieldSelector=metadata.name%%3D%s&", query,
                             api_escape(arena, listing->name));
    if (listing->label)
        query =
            arena_format(arena, "%slabelSelector=%s&", query, api_escape(arena, listing->label));
    return query;
}

static const char *find_fault(const struct listing *listing, const json_t *page)
{
    const char *kind = json_text_at(page, "kind");
    if ((*kind == '\0' && !json_at(page, "metadata")) || text_equal(kind, "Status"))
        return "the answer is not a Kubernetes object";
    if (text_equal(json_text_at(page, "metadata.continue"), listing->continuation))
        return "the server sends the same page again and again";
    return NULL;
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct listing *listing = context;
    struct api_reply checked = *reply;
    if (!reply->failure) {
        const char *next = json_text_at(reply->object, "metadata.continue");
        checked.failure = find_fault(listing, reply->object);
        memory_set_text(&listing->continuation, *next && !checked.failure ? next : NULL);
    }
    listing->on_page(&checked, listing->context);
}

void listing_ask(struct listing *listing)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = arena_format(&arena, "%slimit=%d", listing_query(&arena, listing),
                                    listing->page_size ? listing->page_size : DEFAULT_PAGE_SIZE);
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

void listing_reset(struct listing *listing)
{
    api_cancel(&listing->call);
    memory_set_text(&listing->continuation, NULL);
}

void listing_add_items(const json_t *page, json_t *objects)
{
    const char *kind = json_text_at(page, "kind");
    size_t length = strlen(kind) - (text_ends(kind, "List") ? strlen("List") : 0);
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_at(page, "items"), index, item) {
        json_t *object = json_pack("{s:s, s:s%}", "apiVersion", json_text_at(page, "apiVersion"),
                                   "kind", kind, length);
        json_object_update(object, item);
        json_object_del(json_at(object, "metadata"), "managedFields");
        json_array_append_new(objects, object);
    }
}
