/* Remembers the answers to access reviews. It is told of changes to RBAC, so that those take effect
 * within a second. A change to any other authorizer takes up to ten. */
#pragma once

#include "admission/plugins/facts.h"
#include "hooks/common/hook.h"
#include "lib/kube/policy_rule.h"

struct access_cache;

/* The hook owns it. */
struct access_cache *access_cache_new(struct hook *hook);

/* A new SubjectAccessReview. `namespace` is the request's. */
json_t *access_make_review(const struct access *access, const char *namespace);

/* The header fields of a request in that user's name. False if one cannot be written as a field. */
bool access_impersonate(struct arena *arena, const json_t *user, struct texts *lines);

/* A new array with those rules of a SelfSubjectRulesReview that allow the request for some name. */
json_t *access_select_rules(const json_t *review, struct policy_request request);

/* Whether the two differ at most by their name. It goes by the addresses of the other members. */
bool access_is_alike(const struct access *left, const struct access *right);

/* A short text that stands for the whole question but its name, and never for another. With the
 * name after it, it is the question's key. */
const char *access_cache_prefix(struct arena *arena, struct access_cache *cache,
                                struct access access, const char *namespace);

/* An answer is any JSON. The first borrows it until the next is put, and gives NULL if it has none.
 */
const json_t *access_cache_get(const struct access_cache *cache, const char *namespace,
                               const char *key);
void access_cache_put(struct access_cache *cache, const char *key, json_t *value, int64_t asked_ms);
