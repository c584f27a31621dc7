/* The part of a plan that is for the proxy in front of kube-apiserver. */
#pragma once

#include "flags/setting.h"
#include "lib/net/address.h"

struct agent_rule {
    struct value regex; /* its text is NULL to match every agent */
    struct values verbs;
    struct value message;
};

struct agent_rules {
    struct agent_rule *items;
    size_t count;
};

struct door_certificate {
    struct value certificate;
    struct value key;
    struct texts names; /* none for the certificate's own */
};

enum {
    DOOR_SLOTS = 2
};

struct front_door_plan {
    bool wanted;
    struct address address; /* the config's own, which kube-apiserver gives up */
    struct origin origin;
    const char *slots[DOOR_SLOTS]; /* the private addresses that its processes take in turn */
    struct {
        struct door_certificate *items;
        size_t count;
    } certificates;               /* the default one first */
    struct value proxy_authority; /* of the config's own request-header clients */
    struct texts proxy_names;     /* none to allow any */
    struct value console_authority;
    struct value oauth_metadata;
    struct agent_rules required;
    struct agent_rules denied;
    struct value default_message;
};
