/* One SCC, read into the form in which pods are held against it. */
#pragma once

#include "admission/plugins/scc/ranges.h"
#include "lib/base/texts.h"

enum strategy {
    RUN_AS_ANY,
    MUST_RUN_AS,
    MUST_RUN_AS_RANGE,
    MUST_RUN_AS_NON_ROOT,
};

/* With no ranges of its own, it takes the namespace's. */
struct id_strategy {
    enum strategy type;
    struct id_ranges ranges;
};

/* Plain data, which owns all that it points to. A set is a JSON object, of which only keys count.
 */
struct scc {
    struct arena arena;
    json_t *object; /* defaulted, and without its metadata */
    const char *name;
    const char *problem; /* why it admits nothing, or NULL; if so, only who may use it is known */
    int64_t priority;
    int64_t power; /* OpenShift's score of how much it allows */
    json_t *users; /* sets */
    json_t *groups;

    bool allows_privileged;
    bool allows_escalation;
    bool allows_host_network;
    bool allows_host_ports;
    bool allows_host_pid;
    bool allows_host_ipc;
    bool requires_user_namespace;
    bool requires_read_only_root;
    json_t *default_escalation; /* true, false or NULL */

    struct id_strategy user;
    struct id_strategy fs_group;
    struct id_strategy supplemental_groups;
    enum strategy selinux;
    json_t *selinux_options; /* may be NULL, and may lack the level, which is the namespace's */

    json_t *allowed_capabilities; /* sets */
    json_t *added_capabilities;
    json_t *dropped_capabilities;
    json_t *volumes;
    json_t *flex_drivers;
    struct texts seccomp_profiles;
    struct texts unsafe_sysctls;
    struct texts forbidden_sysctls;
};

/* Takes any object, as it is stored or as it would be sent. */
struct scc *scc_new(json_t *object);
void scc_free(struct scc *scc);

/* Negative if pods are held against the first before the second. */
int scc_compare(const struct scc *left, const struct scc *right);
