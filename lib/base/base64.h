/* Standard base64. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/buffer.h"

#include <stdbool.h>

const char *base64_encode(struct arena *arena, const void *bytes, size_t length);

/* NULL stays NULL. */
const char *base64_encode_text(struct arena *arena, const char *text);

/* Appends the decoded bytes. White space is skipped. */
bool base64_decode(const char *text, struct buffer *bytes);
