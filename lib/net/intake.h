/* Limits what the TLS clients of a server can make it hold: connections that do not shake hands,
 * and the bodies of requests. A body that has no room yet stays with its sender. */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/types.h>

struct intake;

struct intake *intake_new(struct event_base *loop, size_t max_body_bytes);

/* Its streams may outlive it. Accepts NULL. */
void intake_free(struct intake *intake);

/* A stream for a connection that is being accepted. It has no descriptor yet. */
struct bufferevent *intake_make_stream(struct intake *intake, SSL_CTX *tls);

/* The stream's request is being answered, so its body's room is free again. */
void intake_note_reply(struct bufferevent *stream);
