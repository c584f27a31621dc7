/* Reads Kubernetes objects from files and folders: YAML of many documents, JSON, and lists. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/node.h"
#include "lib/base/texts.h"

struct manifest {
    const struct node *node;
    const char *api_version;
    const char *kind;
    const char *name;
    const char *namespace; /* or NULL */
    const char *label;     /* "file:line: Kind name", for messages */
};

/* What a tool must make into manifests first. */
struct unbuilt {
    struct texts kustomizations; /* their files */
    struct texts charts;
    struct texts files; /* that look like manifests, in and below the kustomizations' folders */
};

struct manifests {
    struct unbuilt *unbuilt;    /* set by the caller, to have such folders listed and not read */
    bool takes_generated_names; /* set by the caller; `name` may then be a generateName */
    bool skips_kustomize;       /* set by the caller, to pass over kustomize's own files */
    const char *kustomization;  /* the first that was passed over, or NULL */
    struct manifest *items;     /* in the order of their files */
    size_t count;
    size_t values;         /* in all of them, with aliases expanded */
    struct texts problems; /* one for each file or object that was left out */
    struct texts warnings; /* about what may not have been read as it was meant */
};

/* Adds the objects of a file, or of every .yaml, .yml and .json file under a folder. It fails only
 * if the path itself is not there, or there are too many objects. */
bool manifests_read(struct arena *arena, const char *path, struct manifests *manifests,
                    struct error *err);

/* Adds the objects of a text, which messages call `name`, or of one parsed document. */
void manifests_add_text(struct arena *arena, const char *name, const char *text,
                        struct manifests *manifests);
void manifests_add_node(struct arena *arena, const struct node *node, struct manifests *manifests);

/* If so, no more are added, and what is there is not all. */
bool manifests_are_overfull(const struct manifests *manifests);

/* A new object, without the fields that a server added, as in the output of `kubectl get`. */
json_t *manifest_to_json(const struct manifest *manifest);
