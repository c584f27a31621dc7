/* ImagePolicy's config. */
#pragma once

#include "admission/plugins/setup.h"

/* On one label or annotation. */
struct value_condition {
    const char *key;
    bool needs_only_key;
    const char *value;
};

struct value_conditions {
    struct value_condition *items;
    size_t count;
};

struct execution_rule {
    const char *name;
    struct texts resources; /* each as "GROUP/RESOURCE" */
    bool rejects;
    bool is_inverted;
    bool ignores_namespace;
    bool skips_unresolved;

    bool needs_integrated_registry;
    struct texts registries;
    struct value_conditions annotations;
    struct value_conditions docker_labels;
    struct {
        const struct node **items;
        size_t count;
    } label_selectors;
};

struct image_policy {
    struct {
        struct execution_rule *items;
        size_t count;
    } rules;
    const char *integrated_registry; /* or NULL */
    bool resolves_all;               /* or else only in `resolved` */
    bool requires_resolution;
    struct texts resolved; /* as in a rule, but the resource may be "*" */
};

/* The guard's `configure`. */
void image_policy_configure(struct guard_setup *setup);

bool image_policy_resolves(const struct image_policy *policy, const char *group,
                           const char *resource);

/* Whether it looks at the image itself, and not only at its name. */
bool execution_rule_needs_image(const struct execution_rule *rule);
