/* A quota's ledger: its settled total, and the charges for objects that have been admitted and not
 * yet counted. It is JSON in a small ConfigMap, which is only ever changed against its version.
 *
 *   term        of the leader that may settle it
 *   generation  of the quota that `settled` is for
 *   settled     the usage that the leader has counted; a name that is absent is not known yet
 *   uncounted   names of `hard` that nothing can count, which are not enforced
 *   charges     by "UID/VERSION", the version being the one that an update replaces, or 0
 *
 * Of the creates of one name, only one object can exist at a time, so only the largest counts. None
 * does while `settled` has an object of that name that is as large: the leader then sets the
 * charge's `covered` to its term. */
#pragma once

#include "admission/quota/usage.h"

#define LEDGER_NAMESPACE "kube-system"
#define LEDGER_COLLECTION "/api/v1/namespaces/" LEDGER_NAMESPACE "/configmaps"
#define LEDGER_LABEL "davit-quota-ledger"
#define LEDGER_PREFIX "davit-quota-" /* and the quota's UID */

/* Which object a charge is for. */
struct charge_target {
    const char *resource;
    const char *namespace;
    const char *name;
    const char *key;
    const char *review; /* a charge is as old as its latest review */
};

/* These return new references. Decoding gives NULL for a ConfigMap of another format. */
json_t *ledger_new(int64_t term);
json_t *ledger_decode(const json_t *config_map);
json_t *ledger_encode(const char *name, int64_t version, const json_t *ledger);

/* Each is 0 for NULL. */
int64_t ledger_term(const json_t *ledger);
int64_t ledger_generation(const json_t *ledger);

/* A copy that can be changed through the functions below. */
json_t *ledger_copy(json_t *ledger);

/* Settled plus pending, but for the charges that cannot stand beside this one. */
struct usage ledger_used(const json_t *ledger, const struct charge_target *target);

bool ledger_key_is_create(const char *key);

/* Of several reviews of one write, only one can land, so the largest charge stands. */
void ledger_charge(json_t *ledger, const struct charge_target *target, const struct usage *amounts);
void ledger_refund(json_t *ledger, const char *key);
