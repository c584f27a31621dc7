/* Wires davit's webhook into kube-apiserver, which must show a client certificate to it, and
 * to no other webhook. The certificate goes in a copy of the user's webhook kubeconfig. */
#pragma once

#include "flags/plan.h"
#include "lib/net/pki.h"

#define WEBHOOK_PLUGIN "ValidatingAdmissionWebhook"
#define WEBHOOK_KUBECONFIG "webhook.kubeconfig"

/* Takes the user's kubeconfig out of the plugin's entry, which may be NULL, and returns a new entry
 * that names the copy. */
json_t *webhook_plan_entry(struct plan *plan, const json_t *entry, struct origin origin);

/* The admission config with the runtime folder filled in, in that one field only. */
const char *webhook_fill_config(struct arena *arena, const char *text, const char *runtime);

/* The text of the copy. It holds secrets. */
bool webhook_make_kubeconfig(const struct plan *plan, int port, const struct identity *client,
                             const char **text, struct error *err);
