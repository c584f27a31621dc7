/* What the registration holds: one webhook configuration for each phase, for the guards and for
 * cluster quota together. Replicas share it, though their configs may differ.
 *
 * An annotation lists what each replica wants, as {REPLICA: {RESOURCE: {OPERATION: EXEMPTION}}},
 * and the rules are the union of those *entries*. Each request matches one webhook: that of its
 * weakest exemption. A resource that a quota limits also has the operation QUOTA, as a mark.
 *
 * The last webhook is a probe, which matches only a label made from the rules. kube-apiserver takes
 * in a configuration whole, so once a dry run reaches the probe, those rules act.
 *
 * All here is pure, and every JSON value that is returned is a new reference. */
#pragma once

#include "admission/plugins/table.h"

/* It sorts early, so that other webhooks see a pod with its defaults. */
#define REGISTRATION_NAME "00-davit-guards"
#define REGISTRATION_API "/apis/admissionregistration.k8s.io/v1"
#define WEBHOOK_HOST "127.0.0.1"

/* The route that the guards pass each validation on to. */
#define QUOTA_ROUTE "quota"

struct phase_names {
    const char *kind;
    const char *resource;
    const char *routes[EXEMPTION_COUNT];
    const char *probe_route;
};

extern const struct phase_names phase_names[ADMISSION_PHASES];

/* Where kube-apiserver finds its davit. Both are zero if that is not known. */
struct rules_target {
    int port;
    const char *certificate;
};

/* A replica's entry. `limited` is the set of resources that quotas limit, or NULL if quota is off.
 */
json_t *rules_make_entry(const struct guard_set *guards, enum guard_phase phase, json_t *limited);

/* A `limited` for quotas that are not known. It has the first as a key. */
#define RULES_ANY_RESOURCE "*.*"
json_t *rules_limit_everything(void);

/* Each of these accepts NULL for a configuration that is not stored. */
json_t *rules_read_entries(const json_t *stored);
struct rules_target rules_read_target(struct arena *arena, const json_t *stored);

/* The union, in the form of one entry. */
json_t *rules_unite(json_t *entries);

/* The set of resources that are marked in any entry, or NULL if no entry has quota on. */
json_t *rules_find_limited(json_t *entries);

/* The configuration for these entries: `stored` itself if that will do, and NULL if there are none.
 */
json_t *rules_want(const json_t *stored, enum guard_phase phase, json_t *entries,
                   struct rules_target target);

/* A ConfigMap that the stored configuration's probe matches. */
json_t *rules_make_probe_object(const json_t *stored);
