/* Words an assessment for a terminal. */
#pragma once

#include "lib/base/buffer.h"

#include <jansson.h>

void assessment_format(const json_t *assessment, struct buffer *text);
