/* The namespaces' own ResourceQuotas. kube-apiserver applies them after every webhook, so a create
 * that one of them is going to refuse must be refused here, before it is charged. */
#pragma once

#include "admission/quota/decision.h"
#include "hooks/common/hook.h"

struct namespace_quotas;

struct namespace_quotas *namespace_quotas_new(struct hook *hook);
void namespace_quotas_free(struct namespace_quotas *quotas);

/* Starts to follow them, unless it does already. */
void namespace_quotas_watch(struct namespace_quotas *quotas);

/* If so, it appends upstream's words. False while they are not known. */
bool namespace_quotas_refuse(const struct namespace_quotas *quotas,
                             const struct quota_request *request, struct buffer *message);
