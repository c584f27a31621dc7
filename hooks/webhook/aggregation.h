/* Keeps the registration's rules away from the API groups that other servers serve. Such a server
 * obeys the webhook configurations too, and would call davit's loopback address and fail.
 *
 * A rule for such a group is *withheld*: it stays in its entry, under operations like
 * WITHHELD_CREATE that match nothing. An entry with such a rule asks for the updates and deletions
 * of APIServices instead. One that would give the group back to kube-apiserver, and so to a CRD
 * that has been hidden, must wait until the rule acts again.
 *
 * All here is pure. Groups are the keys of an object, and each that is returned is new. */
#pragma once

#include <jansson.h>

/* `apiservices` has each one's `service`, by its name. A group counts only if no version of it is
 * served by kube-apiserver, and never if davit needs a CRD of its own there. */
json_t *aggregation_find_groups(json_t *apiservices);

/* Withholds the entry's rules for these groups, and restores those for all others. */
void aggregation_withhold(json_t *entry, const json_t *groups);

/* The groups of which some entry withholds a rule that no other has. */
json_t *aggregation_find_withheld(json_t *entries);

/* The group that an AdmissionReview's request would take from another server, or NULL. */
const char *aggregation_find_returning(const json_t *request);
