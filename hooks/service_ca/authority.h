/* The service CA itself, as it is stored in its Secret. */
#pragma once

#include "lib/net/pki.h"

#include <jansson.h>
#include <time.h>

#define AUTHORITY_NAMESPACE "kube-system"
#define AUTHORITY_SECRET "davit-service-ca"

/* False if the Secret is damaged, or in another format. */
bool authority_read(struct arena *arena, const json_t *secret, struct identity *authority,
                    struct error *err);

/* `*wanted` is a new reference to the Secret to store, or NULL if `stored` is to stay. A renewal
 * keeps the key and the name, so the old and the new bundle verify the same certificates. */
bool authority_want(const json_t *stored, time_t now, json_t **wanted, struct error *err);

/* Whether a certificate is unreadable, not valid yet, or has less than a year left. */
bool authority_is_due(const char *certificate, time_t now);
