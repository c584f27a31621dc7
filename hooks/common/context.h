/* All that hooks are given. The runner owns it, and it outlives them. */
#pragma once

#include "flags/plan.h"
#include "lib/kube/api.h"
#include "lib/kube/manifest.h"

/* The hooks that apply the user's manifests. */
#define BOOTSTRAP_HOOK "openshift.io-bootstrap"
#define APISERVICES_HOOK "openshift.io-apiservices"

#define QUOTA_HOOK "quota.openshift.io-clusterquotamapping"
#define REGISTRATION_HOOK "davit-registration"

/* What comes from one reading of the config. It stays valid for a hook until that is stopped; but
 * one that uses the webhook runs on through a reload, so it must keep no pointer into it. */
struct hook_inputs {
    const struct plan *plan;
    struct manifests manifests;
    struct manifests apiservices;
    int given_port;   /* for the webhook */
    int webhook_port; /* the same, or 0 if no hook needs one */
};

/* How far a start has come, and so what a hook can wait for. */
enum hook_stage {
    HOOKS_NONE,
    AFTER_ETCD,      /* kube-apiserver is not started before these hooks are ready */
    AFTER_SERVING,   /* it answers but is not ready; for hooks that answer on the webhook */
    AFTER_READY,     /* the supervisor takes the hooks this far */
    AFTER_ADMISSION, /* no write can miss a guard, or fail for want of a webhook */
    /* The same, for a hook that waits for kube-controller-manager's work. It starts over with each
     * process of that, and nothing but davit's readiness waits for it. */
    AFTER_CONTROLLERS,
    HOOKS_DONE, /* every hook is ready */
};

enum hook_health {
    HOOK_PENDING,
    HOOK_READY,
    HOOK_FAILING,
};

/* Each text is owned, and NULL while there is none. */
struct console_location {
    char *url;
    char *host; /* of its Service */
    int port;
};

/* Sets of the resources that cluster quotas limit. Each is borrowed, and NULL while it is unknown.
 */
struct limited_resources {
    json_t *wanted;     /* by the quotas as this replica knows them */
    json_t *registered; /* for any replica */
    json_t *in_effect;  /* on this replica's server; NULL unless all its rules are */
};

struct hook_context {
    struct event_base *loop;
    struct api api;
    struct hook_inputs inputs;
    enum hook_stage stage; /* as the supervisor has set it */
    bool server_is_stopping;
    struct {
        struct hook *items;
        size_t count;
    } hooks;
    struct informer_source *sources; /* of all the informers */
    struct webhook_listener *webhook;
    struct limited_resources limited;
    char *refusal;                   /* why davit must not run, or NULL */
    struct console_location console; /* the console hook writes it */
    uint64_t simulated_pods;
    struct event *console_changed;
    struct event *health_changed;
};
