/* Takes the census of the other replicas. While a replica knows of any other, it renews a Lease of
 * its own, and follows the kube-apiservers' Leases. */
#pragma once

#include "hooks/common/hook.h"
#include "hooks/webhook/census.h"

struct replicas;

/* This replica's id, which is the same after a restart on this machine. */
const char *replicas_make_id(struct arena *arena, const struct plan *plan);

/* It wakes the hook when a replica's state changes. The hook owns it. */
struct replicas *replicas_new(struct hook *hook);

const char *replicas_own_id(const struct replicas *replicas);
const struct census *replicas_census(const struct replicas *replicas);

bool replicas_are_known(const struct replicas *replicas);

/* From now on, others hear from us if they ask. */
void replicas_listen(struct replicas *replicas);

/* Begins to follow that replica, if it is new to us. */
enum replica_state replicas_check(struct replicas *replicas, const char *id);

/* Stops following those whose Leases have run out, but for the keys of `kept`, and removes the
 * Leases. */
void replicas_forget_ended(struct replicas *replicas, const json_t *kept);

/* A step of the hook's run, which pauses it until a replica's state changes. */
bool replicas_await_change(struct task *run, const struct replicas *replicas);
