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

/* How an option bears on a test cluster, as its row in the table of options says. With none of
 * these, clusters differ if the option's values do, so a new option is never left out. */
enum option_trait {
    KEYED_BY_EFFECT = 1 << 28, /* the key has what it leads to, such as a file's content */
    NOT_KEYED = 1 << 29,       /* a cluster is the same with it and without */
    NAMES_PROGRAM = 1 << 30,   /* a folder for envtest names the program that was found instead */
};

/* One of the options that every command which makes a test cluster takes. */
struct cluster_option {
    const char *name;
    struct texts values; /* none if it is not given; a switch that is on has one, "" */
    bool takes_paths;
    unsigned traits;
};

struct cluster_options {
    struct cluster_option *items;
    size_t count;
};

struct cluster_settings {
    struct cluster_options options;
    const char *kubernetes; /* a version number, or NULL */
    struct texts kustomizations;
    int64_t timeout_ms; /* for it to be ready; 0 for none */
    pid_t parent;       /* give up on it if this is no longer ours; 0 for never */
    bool is_fast;
    bool is_strict;
    bool keeps_audit_log;
    const struct envtest_share *envtest; /* or NULL */
};
