/* How a run stands, in Prometheus's text format. */
#pragma once

#include "launcher/supervisor/status.h"

void metrics_add(const struct status_sources *sources, struct buffer *text);
