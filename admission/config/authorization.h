/* Puts Scope ahead of the user's own authorizers, which kube-apiserver allows only in an
 * AuthorizationConfiguration. The flags or the file that name the others are carried into it. */
#pragma once

#include "flags/plan.h"
#include "lib/net/pki.h"

#define AUTHORIZATION_FILE "authorization.json"

/* Each place that asks for Scope. */
struct values authorization_find_scope(struct plan *plan);

/* Whether this kube-apiserver, with these gates, takes such a file. */
bool authorization_is_configurable(struct plan *plan);

/* Call it once the flags have been vetted. */
void authorization_plan(struct plan *plan);

/* The file with the runtime folder filled in, in davit's own entry only. */
const char *authorization_fill_config(const struct plan *plan, const char *text,
                                      const char *runtime);

/* Adds the kubeconfig with which kube-apiserver asks davit, if Scope is on. It holds a secret. */
void authorization_add_kubeconfig(const struct plan *plan, int port, const char *server_certificate,
                                  const struct identity *client, struct plan_files *files);
