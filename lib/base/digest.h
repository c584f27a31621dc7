/* A digest of all that something was made from. It is kept in named parts, so that two of them tell
 * not only whether anything has changed, but what. */
#pragma once

#include "lib/base/texts.h"

#include <jansson.h>

/* A zeroed digest is empty. */
struct digest {
    json_t *parts;
};

#define AUTO_DIGEST CLEANUP(digest_clear)

/* Adds to the part of this name. The content is never shown, so it may be secret. NULL adds
 * nothing.
 */
void digest_add(struct digest *digest, const char *name, const char *content);
void digest_add_json(struct digest *digest, const char *name, const json_t *content);

/* Adds a word of a command line, to the part named for its flag. Its value is shown. */
void digest_add_argument(struct digest *digest, const char *argument);

/* A line for each part that differs, sorted: "NAME changed", or "--FLAG: OLD -> NEW". */
struct texts digest_compare(struct arena *arena, const struct digest *old,
                            const struct digest *new);

void digest_clear(struct digest *digest);

/* SHA-256, in hexadecimal. */
const char *digest_text(struct arena *arena, const char *text);
