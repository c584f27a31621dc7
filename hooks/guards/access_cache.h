/* Remembers the answers to access reviews. It watches RBAC, so that a change there takes effect
 * within a second. A change to any other authorizer takes up to ten. */
#pragma once

#include "admission/plugins/facts.h"
#include "lib/kube/api.h"

struct access_cache;

struct access_cache *access_cache_new(struct event_base *loop, struct api api);
void access_cache_free(struct access_cache *cache);

/* A number that stands for this text and never for another, so that keys can be short. The same
 * text gets the same number, until there have been very many. */
uint64_t access_cache_abbreviate(struct access_cache *cache, const char *text);

/* `key` stands for the whole question, its namespace included. */
enum access_answer access_cache_get(const struct access_cache *cache, const char *namespace,
                                    const char *key);
void access_cache_put(struct access_cache *cache, const char *key, bool is_allowed,
                      int64_t asked_ms);
