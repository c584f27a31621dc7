#include "hooks/webhook/registration.h"

#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/common/reply.h"
#include "hooks/webhook/aggregated_groups.h"
#include "hooks/webhook/aggregation.h"
#include "hooks/webhook/listener.h"
#include "hooks/webhook/protection.h"
#include "hooks/webhook/quota_migration.h"
#include "hooks/webhook/replicas.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define PROBE_PATH "/api/v1/namespaces/kube-system/configmaps?dryRun=All"
#define PROBE_REPLY "davit's rules are in force"

/* The entry that holds the rules of all replicas whose servers can never be known to be gone. */
#define LOST_ID "lost"

struct registration {
    struct replicas *replicas;
    struct protection *protection;
    struct aggregated_groups *aggregated;
    struct quota_migration migration;
    json_t *proven; /* by kind, the resourceVersion whose rules are known to act */
    json_t *registered;
    json_t *in_effect;
    bool has_logged_wait;
};

/* One phase's configuration, in one run. */
struct configuration {
    enum guard_phase phase;
    struct ensure spec;
    json_t *entries;
    struct rules_target target;
};

void registration_set_own_entry(const struct hook_context *context, enum guard_phase phase,
                                json_t *limited, const json_t *aggregated, const char *id,
                                json_t *entries)
{
    json_auto_t *none = json_object();
    limited = limited ? limited : none;
    bool has_quota = hook_find(context, QUOTA_HOOK)->has_webhook;
    json_auto_t *own =
        rules_make_entry(context->inputs.plan->guards, phase, has_quota ? limited : NULL);
    aggregation_withhold(own, aggregated);
    if (json_object_size(own) > 0)
        json_object_set(entries, id, own);
    else
        json_object_del(entries, id);
}

static void drop_ended_entries(struct replicas *replicas, json_t *entries)
{
    json_auto_t *lost = json_pack("{s:O*}", LOST_ID, json_object_get(entries, LOST_ID));
    const char *id = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe(entries, next, id, entry) {
        if (text_equal(id, replicas_own_id(replicas)) || text_equal(id, LOST_ID))
            continue;
        enum replica_state state = replicas_check(replicas, id);
        if (state == REPLICA_LOST)
            json_object_set(lost, id, entry);
        if (state >= REPLICA_GONE)
            json_object_del(entries, id);
    }
    if (json_object_size(lost) > 0)
        json_object_set_new(entries, LOST_ID, rules_unite(lost));
}

/* A replica that is alive looks after its own entry. */
static void withhold_unattended(struct replicas *replicas, json_t *entries,
                                const json_t *aggregated)
{
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(entries, id, entry)
        if (text_equal(id, LOST_ID) || (!text_equal(id, replicas_own_id(replicas)) &&
                                        replicas_check(replicas, id) == REPLICA_SILENT))
            aggregation_withhold(entry, aggregated);
}

/* Until the quota hook knows the quotas, the resources stay that any replica has registered. */
static json_t *choose_entries(struct task *run, enum guard_phase phase, const json_t *stored)
{
    const struct registration *registration = run->context;
    const struct hook_context *context = run->hook->context;
    json_t *entries = rules_read_entries(stored);
    json_auto_t *limited = context->limited.wanted ? json_incref(context->limited.wanted)
                                                   : rules_find_limited(entries);
    json_auto_t *aggregated = aggregated_groups_choose(registration->aggregated, run, entries);
    drop_ended_entries(registration->replicas, entries);
    withhold_unattended(registration->replicas, entries, aggregated);
    registration_set_own_entry(context, phase, limited, aggregated,
                               replicas_own_id(registration->replicas), entries);
    return entries;
}

/* With nothing on, any port would suit us, so only its being taken here is wrong, and that may
 * pass. */
static bool refuse_port(struct task *run, const char *who, int port, int own_port)
{
    if (run->hook->context->inputs.webhook_port == 0)
        return task_fail(run, "%s shares this etcd, and its webhook's port, %d, is taken here", who,
                         port);
    return hook_refuse(
        run, arena_format(&run->arena,
                          "%s shares this etcd, and its webhook is on port %d, not %d; "
                          "use --webhook-port %d, or stop every replica to change the port",
                          who, port, own_port, port));
}

/* Every server calls the one stored port, so we may change it only if nobody else needs it. */
static bool claim_port(struct task *run, json_t *entries, int stored_port, int own_port)
{
    struct registration *registration = run->context;
    const struct census *census = replicas_census(registration->replicas);
    bool has_unheard = false;
    bool has_silent = false;
    const char *id = NULL;
    json_t *entry = NULL;
    if (stored_port == 0 || stored_port == own_port)
        return true;
    json_object_foreach(entries, id, entry) {
        if (text_equal(id, replicas_own_id(registration->replicas)) || text_equal(id, LOST_ID))
            continue;
        enum replica_state state = replicas_check(registration->replicas, id);
        int port = census_port(census, id) < 0 ? stored_port : census_port(census, id);
        if (state == REPLICA_ALIVE && port != own_port && port != 0)
            return refuse_port(
                run, arena_format(&run->arena, "the replica %s", census_holder(census, id)), port,
                own_port);
        has_unheard = has_unheard || state == REPLICA_UNHEARD;
        has_silent = has_silent || state == REPLICA_SILENT;
    }
    if (!has_unheard)
        return !has_silent || !census_has_unattended_server(census) ||
               refuse_port(run, "a kube-apiserver whose davit is stalled", stored_port, own_port);
    if (!registration->has_logged_wait)
        log_info("the webhook is registered on port %d; waiting to see if a replica still uses it",
                 stored_port);
    registration->has_logged_wait = true;
    return replicas_await_change(run, registration->replicas);
}

static void note_registered(const struct task *run, json_t *entries)
{
    struct registration *registration = run->context;
    json_auto_t *limited = rules_find_limited(entries);
    json_object_clear(registration->registered);
    json_object_update(registration->registered, limited);
    run->hook->context->limited.registered = registration->registered;
}

/* With nothing on, we take the port that the others have, if we can. */
static int choose_port(const struct hook_context *context, int stored_port)
{
    bool follows = context->inputs.webhook_port == 0 &&
                   (stored_port == 0 || webhook_listener_can_take(context->webhook, stored_port));
    return follows ? stored_port : context->inputs.given_port;
}

static json_t *want_rules(const json_t *stored, void *context)
{
    const struct configuration *configuration = context;
    return rules_want(stored, configuration->phase, configuration->entries, configuration->target);
}

static struct ensure make_spec(struct arena *arena, enum guard_phase phase)
{
    return (struct ensure){
        .subject = arena_format(arena, "%s " REGISTRATION_NAME, phase_names[phase].kind),
        .collection = arena_format(arena, REGISTRATION_API "/%s", phase_names[phase].resource),
        .name = REGISTRATION_NAME,
        .want = want_rules};
}

static bool store_rules(struct task *run, struct configuration *configuration)
{
    const json_t *stored = NULL;
    if (!ensure_read(run, &configuration->spec, &stored))
        return false;
    json_auto_t *entries = configuration->entries =
        choose_entries(run, configuration->phase, stored);
    struct rules_target *target = &configuration->target;
    int stored_port = rules_read_target(&run->arena, stored).port;
    if (configuration->phase == GUARD_VALIDATE)
        note_registered(run, entries);
    target->port = choose_port(run->hook->context, stored_port);
    if (!claim_port(run, entries, stored_port, target->port))
        return false;
    if (json_object_size(entries) > 0 && target->port == 0) {
        configuration->spec.result = stored; /* damaged, and only its owners know the port */
        return true;
    }
    if (json_object_size(entries) > 0 &&
        !webhook_listener_ensure(run, target->port, &target->certificate))
        return false;
    configuration->spec.context = configuration;
    return ensure_object(run, &configuration->spec);
}

static void answer_probe(struct webhook_review *review, const json_t *request, void *context)
{
    (void)request;
    (void)context;
    webhook_answer(review, 403, PROBE_REPLY);
}

static bool await_effect(struct task *run, const struct configuration *configuration)
{
    const struct registration *registration = run->context;
    const struct phase_names *names = &phase_names[configuration->phase];
    const json_t *stored = configuration->spec.result;
    json_t *version = json_at(stored, "metadata.resourceVersion");
    json_auto_t *entries = rules_read_entries(stored);
    if (!json_object_get(entries, replicas_own_id(registration->replicas)) ||
        json_equal(version, json_object_get(registration->proven, names->kind)))
        return true;
    json_auto_t *probe = rules_make_probe_object(stored);
    run->subject = configuration->spec.subject;
    if (!ensure_denied(run, names->kind, PROBE_PATH, probe, PROBE_REPLY))
        return false;
    json_object_set(registration->proven, names->kind, version);
    return true;
}

static void note_effect(const struct task *run, const json_t *validating)
{
    struct registration *registration = run->context;
    struct hook_context *context = run->hook->context;
    json_auto_t *entries = rules_read_entries(validating);
    json_auto_t *found = rules_find_limited(entries);
    json_auto_t *limited = found ? json_incref(found) : json_object();
    if (run->hook->is_run_outdated || json_equal(limited, context->limited.in_effect))
        return;
    json_object_clear(registration->in_effect);
    json_object_update(registration->in_effect, limited);
    context->limited.in_effect = registration->in_effect;
    FOR_EACH(hook, &context->hooks)
        if (hook != run->hook && hook->state && (hook->has_webhook || hook->type->adds_kinds))
            hook_wake(hook, 0);
}

/* With nothing on, and nothing stored, there is nothing to do. A davit that may not even read the
 * registration has never made one. */
static bool find_work(struct task *run, const struct ensure *validating, bool *has_work)
{
    const char *path = arena_format(&run->arena, "%s/%s", validating->collection, validating->name);
    const struct api_reply *reply = task_get(run, path);
    *has_work = run->hook->has_webhook || (reply && reply_kind(reply) != REPLY_FORBIDDEN);
    return reply != NULL;
}

/* Validation comes first, as it is what keeps a pod out. */
static bool reconcile(struct task *run)
{
    struct registration *registration = run->context;
    struct hook *hook = run->hook;
    struct configuration validating = {GUARD_VALIDATE,
                                       .spec = make_spec(&run->arena, GUARD_VALIDATE)};
    struct configuration mutating = {GUARD_MUTATE, .spec = make_spec(&run->arena, GUARD_MUTATE)};
    const json_t *stored = NULL;
    bool has_work = false;
    if (!find_work(run, &validating.spec, &has_work))
        return false;
    if (!has_work)
        return true;
    if (!ensure_read(run, &validating.spec, &stored))
        return false;
    if (hook->has_webhook || stored)
        replicas_listen(registration->replicas);
    json_auto_t *entries = choose_entries(run, GUARD_VALIDATE, stored);
    bool is_needed = stored || json_object_size(entries) > 0;
    bool is_alone = !replicas_are_known(registration->replicas);
    const char *certificate = NULL;
    if ((hook->has_webhook &&
         !webhook_listener_ensure(run, hook->context->inputs.webhook_port, &certificate)) ||
        (is_needed && !protection_ensure(run, registration->protection, is_alone)) ||
        !store_rules(run, &validating) || !store_rules(run, &mutating) ||
        !await_effect(run, &validating) || !await_effect(run, &mutating) ||
        !quota_migration_settle(run, &registration->migration, registration->replicas, certificate))
        return false;
    note_effect(run, validating.spec.result);

    json_auto_t *listed = rules_read_entries(validating.spec.result);
    json_auto_t *also_listed = rules_read_entries(mutating.spec.result);
    const char *id = replicas_own_id(registration->replicas);
    aggregated_groups_note_effect(registration->aggregated, json_object_get(listed, id),
                                  json_object_get(also_listed, id));
    json_object_update(listed, also_listed);
    replicas_forget_ended(registration->replicas, listed);
    if (json_object_size(listed) > 0)
        return protection_await(run, registration->protection);
    webhook_listener_return_port(hook->context->webhook);
    return protection_withdraw(run, registration->protection);
}

bool registration_await(struct task *run)
{
    return run->hook->context->limited.in_effect || task_pause(run);
}

void registration_note_limited(const struct hook_context *context)
{
    struct hook *hook = hook_find(context, REGISTRATION_HOOK);
    if (hook->state)
        hook_wake(hook, 0);
}

bool registration_defers(const struct hook_context *context, const json_t *request)
{
    const char *group = aggregation_find_returning(request);
    const struct registration *registration =
        group ? hook_find(context, REGISTRATION_HOOK)->state : NULL;
    return group && !(registration && aggregated_groups_recall(registration->aggregated, group));
}

static void renew(struct hook *hook)
{
    hook->context->limited.in_effect = NULL;
    hook_unsettle(hook);
}

static void stop(void *context)
{
    struct limited_resources *limited = context;
    limited->registered = limited->in_effect = NULL;
}

static void start(struct hook *hook)
{
    struct registration *registration = hook->state;
    registration->replicas = replicas_new(hook);
    registration->protection = protection_new(hook);
    registration->aggregated = aggregated_groups_new(hook);
    registration->proven = hook_own_json(hook, json_object());
    registration->registered = hook_own_json(hook, json_object());
    registration->in_effect = hook_own_json(hook, json_object());
    hook_own(hook, &hook->context->limited, stop);
    quota_migration_start(hook);
    for (enum guard_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        informer_wake_on_change(hook, make_spec(&hook->arena, phase).collection, REGISTRATION_NAME);
        webhook_listener_route(
            hook, (struct webhook_route){phase_names[phase].probe_route, .handle = answer_probe});
    }
}

static bool wants_webhook(const struct plan *plan)
{
    (void)plan;
    return true;
}

const struct hook_type registration_hook = {
    .name = REGISTRATION_HOOK,
    .after = AFTER_SERVING,
    .wants_webhook = wants_webhook,
    .is_internal = true,
    .state_size = sizeof(struct registration),
    .start = start,
    .reconcile = reconcile,
    .renew = renew,
};
