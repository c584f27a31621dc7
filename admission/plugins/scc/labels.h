/* Decides a namespace's PodSecurity labels, from the level that its SCC grants need.
 *
 * OpenShift's cluster-policy-controller may keep the same labels. It takes those of any other field
 * manager for a user's, and would leave them loose for ever. So davit applies under that
 * controller's name, and accepts every value that the controller would write. */
#pragma once

#include "admission/plugins/security_level.h"

#include <jansson.h>
#include <stdbool.h>

#define LABELS_MANAGER "pod-security-admission-label-synchronization-controller"
#define LEVEL_ANNOTATION "security.openshift.io/MinimallySufficientPodSecurityStandard"

/* Says that davit wrote last, since an apply by OpenShift's controller takes this label away. */
#define LABELS_MARK "davit-pod-security"

enum label_owner {
    OWNER_SYNCER,     /* it is absent, or an apply that leaves it out removes it */
    OWNER_OLD_SYNCER, /* the controller's, from before that used server-side apply */
    OWNER_USER,
};

struct security_label {
    char value[SECURITY_TEXT_SIZE]; /* "" if it is absent */
    enum label_owner owner;
};

/* All that is kept of a namespace. Plain data. */
struct namespace_labels {
    bool is_synced; /* it is not exempt, opted out, being deleted, or labelled wholly by users */
    bool is_forced; /* it has opted in, so a user's labels are replaced too */
    bool is_marked;
    bool range_has_root;
    enum security_level noted; /* in the annotation; invalid if there is none */
    struct security_label levels[MODE_COUNT];
    struct security_label versions[MODE_COUNT];
};

/* With `judges_default`, that namespace stands for a user's project. */
struct namespace_labels labels_read(const json_t *namespace, bool judges_default);

/* Whether this label is davit's to set. */
bool labels_may_replace(const struct namespace_labels *namespace,
                        const struct security_label *label);

/* Whether davit, or another such controller, has last found some other level. */
bool labels_disagree(const struct namespace_labels *namespace, enum security_level granted);

/* The new `metadata` to apply, or NULL if all is as it should be. `may_be_outdated` is for the
 * first look at a namespace, whose labels davit may have set under another config. Later ones
 * accept such labels, so that replicas with different configs do not undo each other's work. */
json_t *labels_make(const struct namespace_labels *namespace, enum security_level granted,
                    const struct security_defaults *defaults, bool may_be_outdated);
