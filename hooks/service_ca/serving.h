/* What a Service that asks for a serving certificate, and its Secret, should be. */
#pragma once

#include "lib/net/pki.h"

#include <jansson.h>
#include <time.h>

/* The Secret that a Service asks for, and the Service that a Secret was made for; or NULL. */
const char *serving_secret_name(const json_t *service);
const char *serving_service_name(const json_t *secret);

/* Either name is a user's text, and must pass this before it goes into a path. */
bool serving_check_name(const char *name, struct error *err);

/* Whether the Secret was made for this very Service, and not for another of the same name. */
bool serving_owns(const json_t *service, const json_t *secret);

/* `*wanted` is a new reference to the Secret to store, or NULL if `stored` is to stay. It fails for
 * a Secret of someone else's, unless that holds a certificate that will do. */
bool serving_want_secret(const json_t *service, const json_t *stored,
                         const struct identity *authority, time_t now, json_t **wanted,
                         struct error *err);

/* The problem that the Service tells of, or NULL. */
const char *serving_problem(const json_t *service);

/* A new copy of the Service that tells of the problem, or of its signer if that is NULL. */
json_t *serving_want_service(const json_t *service, const char *signer, const char *problem);
