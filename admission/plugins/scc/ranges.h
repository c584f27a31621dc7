/* The user ids, group ids and SELinux level that a namespace's annotations give its pods. */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define UID_RANGE_ANNOTATION "openshift.io/sa.scc.uid-range"
#define GROUPS_ANNOTATION "openshift.io/sa.scc.supplemental-groups"
#define MCS_ANNOTATION "openshift.io/sa.scc.mcs"

struct id_range {
    int64_t min;
    int64_t max;
};

struct id_ranges {
    struct id_range *items;
    size_t count;
};

/* Blocks of the form "START/SIZE" or "START-END", with commas between them. Empty if the text is
 * NULL or any of them is malformed. */
struct id_ranges id_ranges_parse(struct arena *arena, const char *text);

bool id_ranges_have(const struct id_ranges *ranges, int64_t id);

/* Each part is unusable if its problem is not NULL. */
struct namespace_ranges {
    const char *missing; /* an annotation without which no pod is judged, or NULL */
    bool is_assumed;     /* the users' range is a guess, which a message must not give away */
    struct id_ranges users;
    struct id_ranges groups;
    const char *level;
    const char *users_problem;
    const char *groups_problem;
    const char *level_problem;
};

struct namespace_ranges namespace_ranges_read(struct arena *arena, const char *name,
                                              const json_t *annotations);
