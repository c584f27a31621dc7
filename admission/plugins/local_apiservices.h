/* The API groups that OpenShift splits between its own API server and CRDs. A stock server sends a
 * whole group to one place, so where davit needs the CRDs, the group's APIService is *pinned*: it
 * names no service, whatever is written to it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Bits. */
enum shared_group {
    SHARED_NONE = 0,
    SHARED_AUTHORIZATION = 1 << 0,
    SHARED_QUOTA = 1 << 1,
    SHARED_SECURITY = 1 << 2,
};

/* By the name of a group, and of an APIService. */
enum shared_group shared_group_find(const char *group);
enum shared_group shared_group_of_apiservice(const char *name);

/* Pins the APIService if it is of one of these groups and names a service, and says if it did. */
bool shared_group_pin(json_t *apiservice, unsigned groups);
