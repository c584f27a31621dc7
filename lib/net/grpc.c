#include "lib/net/grpc.h"

#include "lib/base/text.h"

#include <arpa/inet.h>
#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

/* Each message follows a byte that says whether it is compressed, and four with its length. */
enum {
    PREFIX_BYTES = 5,
    MAX_STREAMED_BYTES = 4 << 20,
};

void grpc_start(struct http_client *client, const struct http_peer *peer,
                struct http_request request, const ProtobufCMessage *message,
                struct http_call **slot)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    AUTO_FREE char *body = memory_alloc(PREFIX_BYTES + length);
    memcpy(body + 1, &(uint32_t){htonl((uint32_t)length)}, sizeof(uint32_t));
    protobuf_c_message_pack(message, (uint8_t *)body + PREFIX_BYTES);
    request.method = "POST";
    request.content_type = "application/grpc";
    request.body = body;
    request.body_length = PREFIX_BYTES + length;
    request.needs_trailers = true;
    http_start(client, peer, &request, slot);
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void leave_to_arena(void *arena, void *pointer)
{
    (void)arena;
    (void)pointer;
}

const void *grpc_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                        const void *bytes, size_t length)
{
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, leave_to_arena, arena},
                                     length, bytes);
}

static size_t stated_length(const char *prefix)
{
    uint32_t stated = 0;
    memcpy(&stated, prefix + 1, sizeof stated);
    return PREFIX_BYTES + (size_t)ntohl(stated);
}

static const void *unpack(struct arena *arena, const char *bytes, size_t length,
                          const ProtobufCMessageDescriptor *type)
{
    if (length < PREFIX_BYTES || bytes[0] != 0 || stated_length(bytes) != length)
        return NULL;
    return grpc_unpack(arena, type, bytes + PREFIX_BYTES, length - PREFIX_BYTES);
}

/* NULL if it is absent. HTTP/2 has its names in lower case. */
static const char *find_field(struct arena *arena, const struct http_response *response,
                              const char *name)
{
    const char *lead = arena_format(arena, "\n%s:", name);
    const char *value = text_after(strstr(response->fields, lead), lead);
    return value ? text_trim(arena, arena_slice(arena, value, strcspn(value, "\r\n"))) : NULL;
}

/* libcurl reports no failure if the server dies between two frames of its answer, and 7.76 also
 * drops a trailer that arrives by itself. A server sends its one message only on success. */
static struct grpc_reply read_without_status(struct arena *arena,
                                             const struct http_response *response,
                                             const ProtobufCMessageDescriptor *type)
{
    if (text_after(find_field(arena, response, "content-type"), "application/grpc")) {
        const void *message = type ? unpack(arena, response->body, response->length, type) : NULL;
        return message ? (struct grpc_reply){.message = message}
                       : (struct grpc_reply){
                             GRPC_UNAVAILABLE,
                             "the connection closed during the answer, or libcurl lost its status",
                             NULL};
    }
    return (struct grpc_reply){
        response->status >= 500 ? GRPC_UNAVAILABLE : GRPC_UNIMPLEMENTED,
        arena_format(arena, "the answer is not gRPC (HTTP %d)", response->status), NULL};
}

struct grpc_reply grpc_read_reply(struct arena *arena, const struct http_response *response,
                                  const ProtobufCMessageDescriptor *type)
{
    int64_t code = 0;
    if (response->failure)
        return (struct grpc_reply){GRPC_UNAVAILABLE, arena_copy(arena, response->failure), NULL};
    if (!text_parse_integer(find_field(arena, response, "grpc-status"), &code))
        return read_without_status(arena, response, type);
    if (code != GRPC_OK) {
        const char *encoded = find_field(arena, response, "grpc-message");
        AUTO_FREE char *text = memory_check(evhttp_uridecode(encoded ? encoded : "", 0, NULL));
        return (struct grpc_reply){(enum grpc_code)code,
                                   arena_format(arena, "%.300s (gRPC status %d)", text, (int)code),
                                   NULL};
    }
    if (!type)
        return (struct grpc_reply){0};
    const void *message = unpack(arena, response->body, response->length, type);
    return message ? (struct grpc_reply){.message = message}
                   : (struct grpc_reply){GRPC_INTERNAL, "the answer cannot be read", NULL};
}

bool grpc_take_messages(struct buffer *stream, const ProtobufCMessageDescriptor *type,
                        bool (*on_message)(const void *message, void *context), void *context)
{
    size_t done = 0;
    while (stream->length - done >= PREFIX_BYTES) {
        AUTO_ARENA struct arena arena = {0};
        size_t length = stated_length(stream->data + done);
        if (length > MAX_STREAMED_BYTES)
            return on_message(NULL, context);
        if (length > stream->length - done)
            break;
        if (!on_message(unpack(&arena, stream->data + done, length, type), context))
            return false;
        done += length;
    }
    if (done > 0) {
        stream->length -= done;
        memmove(stream->data, stream->data + done, stream->length + 1);
    }
    return true;
}
