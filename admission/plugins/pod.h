/* The parts of a pod that several guards look at. */
#pragma once

#include "admission/plugins/request.h"

/* The resources that hold a pod's spec: the group, the name, and the spec's path. */
#define POD_SPEC_RESOURCES(ROW)                                                                    \
    ROW("", "pods", "spec")                                                                        \
    ROW("", "podtemplates", "template.spec")                                                       \
    ROW("", "replicationcontrollers", "spec.template.spec")                                        \
    ROW("apps", "daemonsets", "spec.template.spec")                                                \
    ROW("apps", "deployments", "spec.template.spec")                                               \
    ROW("apps", "replicasets", "spec.template.spec")                                               \
    ROW("apps", "statefulsets", "spec.template.spec")                                              \
    ROW("batch", "cronjobs", "spec.jobTemplate.spec.template.spec")                                \
    ROW("batch", "jobs", "spec.template.spec")

/* For a request about one of those. */
const char *pod_spec_path(const struct guard_request *request);

struct pod_container {
    json_t *object;   /* borrowed from the pod */
    const char *path; /* below the spec, as in "initContainers[0]" */
    bool is_ephemeral;
};

struct pod_containers {
    struct pod_container *items;
    size_t count;
};

/* Init containers first, and ephemeral ones last. */
struct pod_containers pod_list_containers(struct arena *arena, const json_t *pod);
struct pod_containers pod_spec_list_containers(struct arena *arena, const json_t *spec);

void pod_annotate(json_t *pod, const char *key, const char *value);
