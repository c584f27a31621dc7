/* The pure decisions of the APIService controller: who manages which, and what a repair writes. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>

#define OPERATOR_COLLECTION "/apis/operator.openshift.io/v1/authentications"
#define OPERATOR_CRD "authentications.operator.openshift.io"
#define OPERATOR_NAME "cluster"

/* The OAuth and user APIs go to the authentication operator while it claims them. Either object is
 * NULL if it does not exist. */
bool handover_is_ours(const char *name, const json_t *operator_resource, const json_t *apiservice);

/* The decision as it is stored, so that replicas and restarts agree on what has changed. */
struct handover_record {
    struct texts handed_over; /* sorted */
    json_int_t changes;       /* how many there have been; it names each one's Event */
    const char *unannounced;  /* the message of an Event that may not exist yet, or NULL */
};

/* A NULL ConfigMap is a record of nothing. Texts are copied. */
bool handover_read_record(struct arena *arena, const json_t *config_map,
                          struct handover_record *record, struct error *err);
void handover_write_record(const struct handover_record *record, json_t *config_map);

/* Puts a decision about `names` into the record, of which `theirs` are handed over. Other names in
 * it are another replica's business. Returns whether that is a change. */
bool handover_update_record(struct arena *arena, struct handover_record *record,
                            const struct texts *names, const struct texts *theirs);

/* A new object to store, or NULL if `stored` is as `wanted` says. `stored` may be NULL. */
json_t *handover_repair(const json_t *wanted, const json_t *stored);
