/* The one loopback port on which kube-apiserver calls davit's webhooks.
 *
 * The port is bound before kube-apiserver starts, so an early call waits instead of failing. It is
 * served once the certificate has been read, and from then on whether or not any hook is running.
 * Replicas share their registrations, and so they share that certificate too, in a Secret that the
 * first of them makes.
 *
 * A route whose hook has stopped tells the client to try again. While a new kube-apiserver starts,
 * a review waits for its hook. The authorizer is called under another server name, whose
 * certificate is made on each run, so it does not wait for the Secret. */
#pragma once

#include "hooks/common/hook.h"
#include "hooks/webhook/router.h"

/* Borrows the context and the texts. The Secret gives `tls` its identity. */
struct webhook_listener *webhook_listener_new(const struct hook_context *context,
                                              const struct server_tls *tls);
void webhook_listener_free(struct webhook_listener *listener);

struct webhook_router *webhook_listener_router(const struct webhook_listener *listener);

/* Moves to this port, or for 0 to none, and takes up the plan's limits on TLS. Unless the port is
 * the same, no review may be waiting. */
void webhook_listener_bind(struct webhook_listener *listener, int port);

/* Each kube-apiserver is asked anew for the Secret, since it may have other storage than the last.
 */
void webhook_listener_forget(struct webhook_listener *listener);

/* Before a first start: serves with a new certificate, which becomes the Secret's if there is none.
 * `*certificate` is borrowed until the loop next runs. */
bool webhook_listener_offer(struct webhook_listener *listener, const char **certificate,
                            struct error *err);

/* A step of a hook's run, which is done once the listener serves with the Secret's certificate. The
 * port is its own if it has one, and otherwise is kept until the second is called. */
bool webhook_listener_ensure(struct task *run, int port, const char **certificate);
void webhook_listener_return_port(struct webhook_listener *listener);

bool webhook_listener_can_take(const struct webhook_listener *listener, int port);

/* Adds a route, which is removed when the hook stops. */
void webhook_listener_route(struct hook *hook, struct webhook_route route);
