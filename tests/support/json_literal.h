/* JSON for the rows of a table, written with single quotes so that it needs no escapes. */
#pragma once

#include "lib/base/memory.h"
#include "tests/support/unit.h"

#include <jansson.h>

/* A new reference, or NULL for NULL. */
static inline json_t *json_literal(const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *copy = memory_copy_text(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    if (!value)
        fail_msg("not JSON: %s", text);
    return value;
}

static inline void assert_json_is(const json_t *value, const char *literal)
{
    json_auto_t *expected = json_literal(literal);
    if (!json_equal(value, expected))
        fail_msg("%s is not %s", json_dumps(value, JSON_ENCODE_ANY), literal);
}
