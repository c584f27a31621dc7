/* Reading kubeconfigs as kubectl does, and writing a new one. */
#pragma once

#include "lib/base/document.h"
#include "lib/net/http.h"

/* Several files, read as one: the first that has an entry of some name wins. */
struct kubeconfigs {
    struct texts paths;
    struct {
        const struct node **items;
        size_t count;
    } roots;
};

struct kubeconfig_context {
    struct http_peer peer;
    const char *namespace; /* or NULL */
    const struct node *cluster;
    const struct node *plugin; /* the user's `exec`, if the credential is still to come from it */
};

/* The files that kubectl would read: `given`, else those of KUBECONFIG, else ~/.kube/config. */
struct texts kubeconfig_paths(struct arena *arena, const char *given);

/* `*root` is NULL for a file that is absent or empty. */
bool kubeconfig_load(struct arena *arena, const char *path, struct documents *documents,
                     const struct node **root, struct error *err);
bool kubeconfigs_load(struct arena *arena, struct texts paths, struct kubeconfigs *files,
                      struct error *err);

/* The entry of this name in "clusters", "contexts" or "users", or NULL. */
const struct node *kubeconfig_entry(const struct node *root, const char *section, const char *name);

struct texts kubeconfigs_contexts(struct arena *arena, const struct kubeconfigs *files);
bool kubeconfigs_current(const struct kubeconfigs *files, const char **name, struct error *err);
bool kubeconfigs_read_context(struct arena *arena, const struct kubeconfigs *files,
                              const char *name, struct kubeconfig_context *context,
                              struct error *err);

/* Sets the peer's certificate, key and token to those of the current context's user. */
bool kubeconfig_read_credential(struct arena *arena, const char *path, struct http_peer *peer,
                                struct error *err);

/* The same for the user of this name, whichever context is current. */
bool kubeconfig_read_user(struct arena *arena, const char *path, const char *name,
                          struct http_peer *peer, struct error *err);

/* A self-contained kubeconfig whose cluster, user and context are all called `name`. The peer's
 * `host`, if it has one, is the name to verify. */
const char *kubeconfig_format(struct arena *arena, const char *name, const struct http_peer *peer);
