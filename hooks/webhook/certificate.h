/* The webhook's serving certificate. Replicas share their registrations, and so they share one
 * certificate too, in a Secret that the first of them makes. */
#pragma once

#include "lib/net/pki.h"

#include <jansson.h>

#define WEBHOOK_SECRET_NAMESPACE "kube-system"
#define WEBHOOK_HOST "127.0.0.1"

/* A Secret with a new key, which the caller owns. */
bool webhook_certificate_make(const char *name, json_t **secret, struct error *err);

/* What is missing or damaged in the Secret reads as a text that TLS will refuse. */
bool webhook_certificate_read(struct arena *arena, const json_t *secret, struct identity *identity,
                              struct error *err);
