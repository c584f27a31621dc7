/* Words an assessment for people. */
#pragma once

#include "lib/base/buffer.h"

#include <jansson.h>

/* An object that is from no file has line 0. */
void assessment_format(const json_t *assessment, struct buffer *text);
