/* Label selectors, in their JSON form. */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* Whether every pair of `pairs` is in `labels`. Either may be NULL. */
bool selector_has_pairs(json_t *pairs, const json_t *labels);

/* One of In, NotIn, Exists and DoesNotExist. `value` is NULL if the key is absent. */
bool selector_term_matches(const json_t *term, const char *value);

/* The selector must be valid. A NULL one matches everything. */
bool selector_matches(const json_t *selector, const json_t *labels);

/* Each error starts with the path below the thing checked. */
bool selector_check_term(const json_t *term, struct error *err);
bool selector_check(json_t *selector, struct error *err);

/* Reads "key=value,key=value" into a new object. */
bool selector_parse_pairs(const char *text, json_t **pairs, struct error *err);

/* A label's or an annotation's key: an optional DNS prefix and a slash, and a name. */
bool selector_is_key(const char *text);
