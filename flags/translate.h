/* The steps that turn a config into flags. Each is in the file of its name. */
#pragma once

#include "flags/plan.h"

/* Runs the steps below, in order. */
void translate_config(struct plan *plan);

/* Flags from the command line and from apiServerArguments, under their modern names. */
void arguments_translate(struct plan *plan);
void arguments_add(struct plan *plan, const struct settings *arguments, enum level level);
const char *arguments_modern_name(const char *name); /* NULL unless it is an old one */

/* Flags from the typed fields. */
void typed_translate(struct plan *plan);
void audit_translate(struct plan *plan);
void etcd_translate(struct plan *plan);

/* Gives the plan a policy that logs the metadata of every request, unless it has one. */
void audit_add_default_policy(struct plan *plan, struct origin origin);

/* The few defaults that are not upstream's. */
void pinned_translate(struct plan *plan);

/* Flags whose items each have a fate: feature gates, API versions, origins and authorizers. */
void items_translate(struct plan *plan);

/* The names of named certificates, as clients send them. */
void host_names_translate(struct plan *plan);

void tls_policy_translate(struct plan *plan);
