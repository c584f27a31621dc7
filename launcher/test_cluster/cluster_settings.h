/* What a test cluster is asked for, beyond what a run is. */
#pragma once

#include "lib/base/texts.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ENVTEST_HAS_ETCD "envtest starts the etcd; take this section out"

/* For a cluster whose etcd and certificates are envtest's. */
struct envtest_share {
    struct texts flags;      /* those that differ from one of its starts to the next */
    const char *certificate; /* the one that is served, or NULL */
    bool keeps_service_account_plugin;
};

struct cluster_settings {
    const char *kubernetes; /* a version number, or NULL */
    struct texts kustomizations;
    int64_t timeout_ms; /* for it to be ready; 0 for none */
    pid_t parent;       /* give up on it if this is no longer ours; 0 for never */
    bool is_fast;
    bool is_strict;
    bool keeps_audit_log;
    const struct envtest_share *envtest; /* or NULL */
};
