/* The objects that the hooks are to apply, read and checked before anything starts. */
#pragma once

#include "flags/plan.h"
#include "lib/kube/manifest.h"

struct hook_settings {
    struct texts manifests;
    struct texts apiservices;
    struct texts skipped;
};

struct hook_manifests {
    struct manifests manifests;
    struct manifests apiservices;
};

/* A path, a file or an object that cannot be read is an `invalid` finding. */
struct hook_manifests hook_manifests_read(const struct hook_settings *settings,
                                          struct findings *findings);

/* Says so in one line, if kustomize's own files were among them. That is no warning. */
void hook_manifests_log_passed_over(const struct hook_manifests *read);

/* Adds a finding for a setting that would keep a guard from working. The config is readable. */
void hook_manifests_check(const struct hook_settings *settings, struct plan *plan);
