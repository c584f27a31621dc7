#include "hooks/webhook/quota_migration.h"

#include "hooks/common/ensure.h"
#include "hooks/webhook/listener.h"
#include "hooks/webhook/rules.h"
#include "lib/base/text.h"

#define NAME "davit-cluster-quota"

static void answer(struct webhook_review *review, const json_t *request, void *context)
{
    (void)request;
    const struct hook *quota = context;
    if (!quota->has_webhook || quota->health == HOOK_READY)
        webhook_answer(review, WEBHOOK_ALLOWED, NULL);
    else
        webhook_answer(review, WEBHOOK_TRY_AGAIN, "cluster quota is not ready; try again");
}

void quota_migration_start(struct hook *hook)
{
    webhook_listener_route(
        hook,
        (struct webhook_route){"usage", answer, .context = hook_find(hook->context, QUOTA_HOOK)});
    webhook_listener_route(hook, (struct webhook_route){"quotas", .handle = webhook_allow});
}

/* It is followed like a replica that never answers, which measures how long we have listened. */
bool quota_migration_settle(struct task *run, struct quota_migration *migration,
                            struct replicas *replicas, const char *certificate)
{
    const struct census *census = replicas_census(replicas);
    const json_t *stored = NULL;
    struct ensure spec = {.subject = "ValidatingWebhookConfiguration " NAME,
                          .collection = REGISTRATION_API "/validatingwebhookconfigurations",
                          .name = NAME,
                          .want = want_given};
    if (migration->is_done || !ensure_read(run, &spec, &stored))
        return migration->is_done;
    migration->is_done = !stored;
    if (!stored)
        return true;
    struct rules_target target = rules_read_target(&run->arena, stored);
    bool reaches_us = target.port == run->hook->context->inputs.webhook_port &&
                      text_equal(target.certificate, certificate);
    enum replica_state state = replicas_check(replicas, NAME);
    bool is_wanted = state == REPLICA_UNHEARD || census_has_earlier_release(census);
    bool may_be_needed = state == REPLICA_SILENT &&
                         (!census->has_server_lease || census_has_unattended_server(census));
    if (!is_wanted && !(may_be_needed && reaches_us))
        return ensure_object(run, &spec);
    task_again(run, (int64_t)CENSUS_SILENT_RENEWALS * CENSUS_RENEW_MS);
    if (reaches_us)
        return true;
    if (state == REPLICA_UNHEARD)
        return replicas_await_change(run, replicas);
    return task_fail(run,
                     "a replica of release 0.2.0 needs it, and it does not reach this davit; turn "
                     "quota on, with --webhook-port %d",
                     target.port);
}
