/* All that hooks are given. The runner owns it, and it outlives them. */
#pragma once

#include "flags/plan.h"
#include "lib/base/digest.h"
#include "lib/kube/api.h"
#include "lib/kube/manifest.h"

/* The hooks that apply the user's manifests. */
#define BOOTSTRAP_HOOK "openshift.io-bootstrap"
#define APISERVICES_HOOK "openshift.io-apiservices"

/* What comes from one reading of the config. It stays valid for a hook until that is stopped; but
 * one that uses the webhook runs on through a reload, so it must keep no pointer into it. */
struct hook_inputs {
    const struct plan *plan;
    struct manifests manifests;
    struct manifests apiservices;
    int webhook_port; /* 0 if no hook needs one */
};

/* Adds all that hooks take from the inputs, so that a reload can tell whether to renew them. */
void hook_inputs_digest(const struct hook_inputs *inputs, struct digest *digest);

/* Which hooks have been started. */
enum hook_stage {
    HOOKS_NONE,
    HOOKS_EARLY,   /* those that kube-apiserver waits for */
    HOOKS_SERVING, /* it answers but is not ready: also those that use the webhook */
    HOOKS_ALL,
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

struct hook_context {
    struct event_base *loop;
    struct api api;
    struct hook_inputs inputs;
    enum hook_stage stage;
    bool server_is_stopping;
    struct {
        struct hook *items;
        size_t count;
    } hooks;
    struct namespace_cache *namespaces;
    struct webhook_listener *webhook;
    struct console_location console; /* the console hook writes it */
    struct event *console_changed;
    struct event *health_changed;
};
