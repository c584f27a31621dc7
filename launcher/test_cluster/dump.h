/* Writes a cluster's objects as YAML documents. A collection that cannot be read becomes a comment
 * that says why. These calls block. */
#pragma once

#include "lib/base/error.h"
#include "lib/net/http.h"

/* The oldest first. */
bool dump_events(const struct http_peer *admin, int fd, struct error *err);

/* All the others, each in its preferred version. A Secret has neither data nor annotations. */
bool dump_objects(const struct http_peer *admin, int fd, struct error *err);
