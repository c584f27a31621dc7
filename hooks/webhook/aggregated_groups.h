/* Follows which API groups other servers serve, for the registration's hook. See aggregation.h. */
#pragma once

#include "hooks/common/hook.h"

struct aggregated_groups;

/* The hook owns it, and is woken when the groups change. */
struct aggregated_groups *aggregated_groups_new(struct hook *hook);

/* A new set of the groups whose rules are to be withheld. Until the APIServices are known, it is
 * those of the stored entries. */
json_t *aggregated_groups_choose(struct aggregated_groups *groups, struct task *run,
                                 json_t *entries);

/* This replica's entries in the two phases now act. Either may be NULL. */
void aggregated_groups_note_effect(struct aggregated_groups *groups, json_t *validating,
                                   json_t *mutating);

/* Asks for the group's rules back, for a while. True unless this replica still withholds any. */
bool aggregated_groups_recall(struct aggregated_groups *groups, const char *group);
