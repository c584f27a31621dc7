/* The one loopback port on which kube-apiserver calls davit's webhooks.
 *
 * The port is bound before kube-apiserver starts, so an early call waits instead of failing. It is
 * served once the certificate's Secret has been read, and from then on whether or not any hook is
 * running. */
#pragma once

#include "hooks/common/context.h"
#include "hooks/webhook/router.h"

/* Borrows the context and the texts. `secret` names the certificate's Secret, which gives `tls` its
 * identity. */
struct webhook_listener *webhook_listener_new(const struct hook_context *context,
                                              const char *secret, const struct server_tls *tls);
void webhook_listener_free(struct webhook_listener *listener);

struct webhook_router *webhook_listener_router(const struct webhook_listener *listener);

/* Moves to this port, or for 0 to none, and takes up the plan's limits on TLS. Unless the port is
 * the same, no review may be waiting. */
void webhook_listener_bind(struct webhook_listener *listener, int port);

/* Between these two it tries until it has the port and the certificate. Each kube-apiserver is
 * asked anew, since it may have other storage than the last. */
void webhook_listener_start(struct webhook_listener *listener);
void webhook_listener_stop(struct webhook_listener *listener);

/* A step of a hook's run: false, with the run ended, unless the listener is serving. */
bool webhook_listener_await(const struct webhook_listener *listener, struct hook *hook);

/* A new `clientConfig` for the route of this name. The listener must be serving. */
json_t *webhook_listener_client_config(const struct webhook_listener *listener, const char *route);
