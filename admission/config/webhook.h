/* Wires davit's webhook into kube-apiserver, which must show a client certificate to it, and
 * to no other webhook. The certificate goes in a copy of the user's webhook kubeconfig. */
#pragma once

#include "flags/plan.h"
#include "lib/net/pki.h"

const char *webhook_plugin_name(enum webhook_kind kind);

/* Takes the user's kubeconfig out of the plugin's entry, which may be NULL, and returns a new entry
 * that names the copy. */
json_t *webhook_plan_entry(struct plan *plan, enum webhook_kind kind, const json_t *entry,
                           struct origin origin);

/* The admission config with the runtime folder filled in, in those entries only. */
const char *webhook_fill_config(const struct plan *plan, const char *text, const char *runtime);

/* Adds the copies to `files`. They hold secrets. */
bool webhook_make_kubeconfigs(const struct plan *plan, int port, const struct identity *client,
                              struct plan_files *files, struct error *err);
