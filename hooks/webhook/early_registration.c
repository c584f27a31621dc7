/* Writes this replica's rules into etcd before kube-apiserver starts, so that the server never
 * takes a request without them. It changes no other replica's entry. Whatever takes a running
 * server to find out, such as who else is alive, is left to the registration's own hook. */
#include "admission/quota/footprint.h"
#include "admission/quota/spec.h"
#include "hooks/webhook/aggregation.h"
#include "hooks/webhook/listener.h"
#include "hooks/webhook/registration.h"
#include "hooks/webhook/replicas.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "lib/kube/object.h"
#include "patches/key_layout.h"
#include "patches/storage.h"
#include "patches/stored_registration.h"

#include <stdlib.h>
#include <string.h>

/* The ranges that are read, after one for each phase. */
enum {
    QUOTA_RANGE = ADMISSION_PHASES,
    APISERVICE_RANGE,
};

struct state {
    struct task *run;
    struct worker *reader;
    struct arena credentials;
    struct etcd etcd;
    bool has_ended;
    const char *failure; /* which a retry may mend */
    const char *refusal; /* which none can */
    bool is_too_large;   /* to read the quotas and the APIServices too */
};

static void end(struct state *state, const char *failure)
{
    state->has_ended = true;
    state->failure = failure ? arena_copy(&state->run->arena, failure) : NULL;
    task_resume(state->run);
}

/* The front door holds requests until davit is ready, so nothing is lost behind it. */
static void give_up(struct state *state, const char *reason)
{
    const struct plan *plan = state->run->hook->context->inputs.plan;
    const char *loss = arena_format(
        &state->run->arena,
        "the webhook cannot be registered ahead of kube-apiserver, so a guard that is new "
        "to this cluster is not enforced until davit is ready: %s",
        reason);
    if (findings_are_waived(plan->findings.without, EARLY_REGISTRATION_WAIVER))
        log_warning("%s", loss);
    else if (!plan->door.wanted)
        state->refusal = arena_format(
            &state->run->arena,
            "%s; to start all the same, add --without " EARLY_REGISTRATION_WAIVER, loss);
    end(state, NULL);
}

/* A full etcd takes no pod either, and only a running server can make room in it. */
static bool has_failed(struct state *state, const struct etcd_reply *reply)
{
    if (reply->failure && strstr(reply->failure, "database space exceeded"))
        end(state, NULL);
    else if (reply->failure && reply->is_refused)
        give_up(state, reply->failure);
    else if (reply->failure)
        end(state, reply->failure);
    return reply->failure != NULL;
}

static const char *folder_of(struct state *state, const char *resource)
{
    struct arena *arena = &state->run->arena;
    const char *prefix = plan_text(state->run->hook->context->inputs.plan, "etcd-prefix");
    return arena_format(arena, "%s/%s/", key_layout_root(arena, prefix), resource);
}

static void on_read(const struct etcd_reply *reply, void *context);

static void read_stored(struct state *state)
{
    struct etcd_transaction *transaction = etcd_transaction_new();
    for (enum guard_phase phase = 0; phase < ADMISSION_PHASES; phase++)
        etcd_add_range(transaction, folder_of(state, phase_names[phase].resource));
    if (!state->is_too_large) {
        etcd_add_range(transaction, folder_of(state, QUOTA_GROUP "/" QUOTA_PLURAL));
        etcd_add_range(transaction, folder_of(state, "apiregistration.k8s.io/apiservices"));
    }
    etcd_transact(&state->etcd, transaction, on_read, state);
}

/* Quotas that cannot be read from here, such as encrypted ones, may limit anything. */
static json_t *read_limited(struct state *state, const struct etcd_reply *reply)
{
    if (state->is_too_large)
        return rules_limit_everything();
    struct etcd_entries quotas = etcd_read_range(&state->run->arena, reply, QUOTA_RANGE);
    json_auto_t *limited = json_object();
    FOR_EACH(entry, &quotas) {
        json_auto_t *quota = json_decode(entry->value, entry->length);
        const char *name = NULL;
        json_t *amount = NULL;
        if (!quota)
            return rules_limit_everything();
        json_object_foreach(json_at(quota, "spec.quota.hard"), name, amount) {
            json_object_set(limited, footprint_resource_of(name), json_true());
            json_object_set(limited, footprint_second_resource_of(name), json_true());
        }
    }
    return json_incref(limited);
}

/* NULL if the APIServices cannot be read from here. */
static json_t *read_aggregated(struct state *state, const struct etcd_reply *reply)
{
    if (state->is_too_large)
        return NULL;
    struct etcd_entries stored = etcd_read_range(&state->run->arena, reply, APISERVICE_RANGE);
    json_auto_t *specs = json_object();
    FOR_EACH(entry, &stored) {
        json_auto_t *apiservice = json_decode(entry->value, entry->length);
        if (json_object_set(specs, json_text_at(apiservice, "metadata.name"),
                            json_at(apiservice, "spec")) != 0)
            return NULL;
    }
    return aggregation_find_groups(specs);
}

static struct etcd_entry find_entry(struct state *state, const struct etcd_reply *reply,
                                    enum guard_phase phase)
{
    struct arena *arena = &state->run->arena;
    const char *key =
        arena_format(arena, "%s" REGISTRATION_NAME, folder_of(state, phase_names[phase].resource));
    struct etcd_entries entries = etcd_read_range(arena, reply, phase);
    FOR_EACH(entry, &entries)
        if (entry->key_length == strlen(key) && memcmp(entry->key, key, entry->key_length) == 0)
            return (struct etcd_entry){key, strlen(key), entry->value, entry->length,
                                       entry->revision};
    return (struct etcd_entry){.key = key};
}

/* With what kube-apiserver itself would have put in it. It reads JSON, whatever it writes. */
static char *format_object(enum guard_phase phase, const json_t *stored, json_t *wanted)
{
    json_t *metadata = json_pack("{s:s, s:o, s:o}", "name", REGISTRATION_NAME, "uid",
                                 object_new_uid(), "creationTimestamp", object_time_now(false));
    json_object_update(metadata, json_at(stored, "metadata"));
    json_object_update_recursive(metadata, json_at(wanted, "metadata"));
    json_object_set_new(metadata, "generation",
                        json_integer(json_integer_value(json_at(metadata, "generation")) + 1));
    json_auto_t *object = json_pack(
        "{s:s, s:s, s:o, s:O}", "apiVersion", text_after(REGISTRATION_API, "/apis/"), "kind",
        phase_names[phase].kind, "metadata", metadata, "webhooks", json_at(wanted, "webhooks"));
    return json_dumps(object, JSON_COMPACT);
}

static void on_written(const struct etcd_reply *reply, void *context)
{
    struct state *state = context;
    if (has_failed(state, reply))
        return;
    if (reply->has_succeeded)
        end(state, NULL);
    else
        read_stored(state);
}

/* What is stored keeps its port and its certificate, as other replicas may be using them. */
static bool choose_target(struct state *state, const json_t *stored, struct rules_target *target)
{
    const struct hook_context *context = state->run->hook->context;
    struct error err;
    *target = rules_read_target(&state->run->arena, stored);
    if (target->port != 0)
        return true;
    target->port = context->inputs.webhook_port;
    if (webhook_listener_offer(context->webhook, &target->certificate, &err))
        return true;
    end(state, err.text);
    return false;
}

static void write_rules(struct state *state, const struct etcd_entry *entries, const json_t *stored,
                        json_t *limited, const json_t *aggregated)
{
    const struct hook_context *context = state->run->hook->context;
    const char *id = replicas_make_id(&state->run->arena, context->inputs.plan);
    struct rules_target target;
    if (!choose_target(state, json_array_get(stored, GUARD_VALIDATE), &target))
        return;
    struct etcd_transaction *transaction = etcd_transaction_new();
    for (enum guard_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        const json_t *before = json_array_get(stored, phase);
        json_auto_t *listed = rules_read_entries(before);
        json_auto_t *withheld = aggregation_find_withheld(listed);
        registration_set_own_entry(context, phase, limited, aggregated ? aggregated : withheld, id,
                                   listed);
        json_auto_t *wanted = rules_want(before, phase, listed, target);
        AUTO_FREE char *text =
            wanted && wanted != before ? format_object(phase, before, wanted) : NULL;
        etcd_require_unchanged(transaction, entries[phase].key, entries[phase].revision);
        if (text)
            etcd_add_put(transaction, entries[phase].key, text, strlen(text));
    }
    etcd_transact(&state->etcd, transaction, on_written, state);
}

static void on_read(const struct etcd_reply *reply, void *context)
{
    struct state *state = context;
    struct etcd_entry entries[ADMISSION_PHASES];
    json_auto_t *stored = json_array();
    if (reply->failure && strstr(reply->failure, "larger than") && !state->is_too_large) {
        state->is_too_large = true;
        read_stored(state);
        return;
    }
    if (has_failed(state, reply))
        return;
    for (enum guard_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
        const struct etcd_entry *entry = &entries[phase];
        entries[phase] = find_entry(state, reply, phase);
        json_t *object =
            entry->revision ? stored_registration_read(entry->value, entry->length) : json_null();
        if (json_array_append_new(stored, object) != 0) {
            give_up(state, "the stored one is encrypted or damaged");
            return;
        }
    }
    json_auto_t *limited = read_limited(state, reply);
    json_auto_t *aggregated = read_aggregated(state, reply);
    write_rules(state, entries, stored, limited, aggregated);
}

static bool read_members(struct worker_job *job, struct error *err)
{
    job->data = arena_alloc(&job->arena, sizeof(struct etcd_endpoints));
    return storage_read_members(&job->arena, job->input, job->data, err);
}

static void on_members(struct worker_job *job, const char *failure, void *context)
{
    struct state *state = context;
    if (failure) {
        end(state, failure);
        return;
    }
    arena_move(&state->credentials, &job->arena);
    state->etcd.endpoints = *(struct etcd_endpoints *)job->data;
    read_stored(state);
}

static bool reconcile(struct task *run)
{
    struct state *state = run->context;
    const struct hook_context *context = run->hook->context;
    if (task_once(run, "write")) {
        if (context->stage != AFTER_ETCD || context->inputs.webhook_port == 0 ||
            !context->inputs.plan->registers_early)
            return true;
        struct worker_job job = {.name = "reading etcd's credentials",
                                 .run = read_members,
                                 .on_done = on_members,
                                 .context = state,
                                 .stall_ms = WORKER_STALL_MS,
                                 .input = context->inputs.plan};
        state->run = run;
        state->has_ended = false;
        state->refusal = NULL;
        worker_start(context->loop, &job, &state->reader);
    }
    if (!state->has_ended)
        return task_suspend(run);
    if (state->refusal)
        return hook_refuse(run, state->refusal);
    return !state->failure || task_fail(run, "%s", state->failure);
}

static void release(void *resource)
{
    struct state *state = resource;
    worker_cancel(&state->reader);
    etcd_cancel(&state->etcd);
    arena_clear(&state->credentials);
}

static void start(struct hook *hook)
{
    struct state *state = hook->state;
    state->etcd.http = hook->context->api.http;
    hook_own(hook, state, release);
}

const struct hook_type early_registration_hook = {
    .name = "davit-early-registration",
    .after = AFTER_ETCD,
    .is_internal = true,
    .state_size = sizeof(struct state),
    .start = start,
    .reconcile = reconcile,
};
