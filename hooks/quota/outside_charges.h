/* An aggregated server enforces quotas on its own resources, and charges a create by raising `used`
 * in the quota's status. If the leader wrote its count over that before it had seen the object, the
 * room would be given out twice. So a name whose `used` another has raised is *held*: it keeps its
 * stored amounts until the count has caught up, or for as long as a charge of davit's own lasts.
 *
 * All here is pure. */
#pragma once

#include "admission/quota/usage.h"

#include <stdint.h>

/* Starts zeroed. */
struct outside_charges {
    json_t *stored; /* the status, while another server enforces any of its names */
    json_t *held;   /* until when, by name */
};

/* A status has been stored. `names` has those that another server enforces, as keys. */
void outside_charges_note(struct outside_charges *charges, const json_t *status, json_t *names,
                          bool is_own, int64_t now_ms);

/* Lets go of the names that are counted or too old. `counted` may be NULL. */
void outside_charges_settle(struct outside_charges *charges, const struct usage *counted,
                            int64_t now_ms);

/* Puts the held amounts into a status that is about to be written. */
void outside_charges_apply(const struct outside_charges *charges, json_t *status);

void outside_charges_clear(struct outside_charges *charges);
