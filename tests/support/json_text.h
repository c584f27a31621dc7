/* JSON for the rows of a table, in which a quote stands for a double quote. */
#pragma once

#include "lib/base/memory.h"
#include "tests/support/unit.h"

#include <jansson.h>

/* A new reference, or NULL for NULL. */
static inline json_t *parse_json(const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *copy = memory_copy_text(text);
    for (char *c = strchr(copy, '\''); c; c = strchr(c, '\''))
        *c = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);
    if (!value)
        fail_msg("not JSON: %s", text);
    return value;
}

static inline void assert_json(const json_t *value, const char *text)
{
    json_auto_t *expected = parse_json(text);
    AUTO_FREE char *found = json_dumps(value, JSON_ENCODE_ANY);
    if (value != expected && !json_equal(value, expected))
        fail_msg("%s is not %s", found ? found : "NULL", text ? text : "NULL");
}
