/* Calls to a gRPC server, on the HTTP client. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/net/http.h"

#include <protobuf-c/protobuf-c.h>

enum grpc_code {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
};

/* Makes `request`, whose path names the method, a call with this message. */
void grpc_start(struct http_client *client, const struct http_peer *peer,
                struct http_request request, const ProtobufCMessage *message,
                struct http_call **slot);

/* Reads a bare protobuf message into the arena. NULL if it is damaged. */
const void *grpc_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                        const void *bytes, size_t length);

/* What it points to lives in the arena. */
struct grpc_reply {
    enum grpc_code code; /* GRPC_UNAVAILABLE if no answer came */
    const char *failure; /* NULL for GRPC_OK */
    const void *message; /* of the type that was asked for; NULL on failure */
};

/* `type` is NULL at the end of a stream, which has no message of its own. */
struct grpc_reply grpc_read_reply(struct arena *arena, const struct http_response *response,
                                  const ProtobufCMessageDescriptor *type);

/* Passes on each whole message of a stream, and keeps the rest. One that cannot be read is passed
 * as NULL. Stops, and returns false, as soon as `on_message` does. */
bool grpc_take_messages(struct buffer *stream, const ProtobufCMessageDescriptor *type,
                        bool (*on_message)(const void *message, void *context), void *context);
