/* Keeps everyone but davit from changing the registration, where the server has admission policies.
 * No webhook is ever called about a webhook configuration, but a policy is. */
#pragma once

#include "hooks/common/hook.h"

struct protection;

/* The hook owns it. */
struct protection *protection_new(struct hook *hook);

/* Steps of the hook's run. The first must come before any write to the registration, as it lets
 * this davit's user make one, and no other if it knows of no other replica. The second is done once
 * the policy acts, and the third once it is gone. */
bool protection_ensure(struct task *run, struct protection *protection, bool is_alone);
bool protection_await(struct task *run, struct protection *protection);
bool protection_withdraw(struct task *run, struct protection *protection);
