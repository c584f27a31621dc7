#include "hooks/guards/guard_rules.h"

#include "hooks/webhook/registration.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>

#define REPLICAS_ANNOTATION "davit-replicas-v1"

struct guard_rules {
    struct hook *hook;
    enum guard_phase phase;
    struct replicas *replicas;
    struct registration *registration;
    bool is_watching;
    bool is_in_doubt;
};

const char *guard_rules_route(enum guard_phase phase, enum exemption exemption)
{
    static const char *const routes[ADMISSION_PHASES][EXEMPTION_COUNT] = {
        {"mutate", "mutate-policy", "mutate-scc"},
        {"validate", "validate-policy", "validate-scc"},
    };
    return routes[phase][exemption];
}

static void want(json_t *wanted, const char *resource, const char *operation, json_int_t exemption)
{
    json_t *operations = json_open_object(wanted, resource);
    const json_t *present = json_object_get(operations, operation);
    if (exemption < 0 || exemption >= EXEMPTION_COUNT)
        exemption = EXEMPT_NONE;
    if (!present || exemption < json_integer_value(present))
        json_object_set_new(operations, operation, json_integer(exemption));
}

static void want_rule(json_t *wanted, const struct guard_rule *rule, enum exemption exemption)
{
    AUTO_FREE char *resource =
        memory_format("%s%s%s", rule->resource, *rule->group ? "." : "", rule->group);
    for (enum operation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each <<= 1)
        if (rule->operations & each)
            want(wanted, resource, operation_name(each), exemption);
}

static json_t *make_own_entry(const struct guard_rules *rules)
{
    const struct guard_set *guards = rules->hook->context->inputs.plan->guards;
    json_t *wanted = json_object();
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const struct guard *guard = guard_of(id);
        if (guards->is_on[id] && guard_has_phase(guard, rules->phase))
            for (const struct guard_rule *rule = guard_set_rules(guards, id); rule->resource;
                 rule++)
                want_rule(wanted, rule, guard->exemption);
    }
    return wanted;
}

/* A new object with the entries of the other replicas, but for those that are gone. */
static json_t *read_other_entries(const struct guard_rules *rules, const json_t *stored)
{
    const json_t *text =
        json_object_get(json_at(stored, "metadata.annotations"), REPLICAS_ANNOTATION);
    json_auto_t *all = json_loads(json_is_string(text) ? json_string_value(text) : "", 0, NULL);
    json_t *others = json_object();
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(all, id, entry)
        if (!text_equal(id, replicas_own_id(rules->replicas)) &&
            replicas_check(rules->replicas, id) != REPLICA_GONE)
            json_object_set(others, id, entry);
    return others;
}

static void add_entry(json_t *wanted, json_t *entry)
{
    const char *resource = NULL;
    json_t *operations = NULL;
    json_object_foreach(entry, resource, operations) {
        const char *operation = NULL;
        json_t *exemption = NULL;
        json_object_foreach(operations, operation, exemption)
            want(wanted, resource, operation, json_integer_value(exemption));
    }
}

static json_t *make_rules(json_t *wanted, enum exemption exemption)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts resources = json_to_texts(&arena, wanted);
    json_t *list = json_array();
    texts_sort(&resources);
    FOR_EACH(resource, &resources) {
        json_auto_t *operations = json_array();
        for (enum operation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each <<= 1) {
            const char *name = operation_name(each);
            const json_t *level = json_object_get(json_object_get(wanted, *resource), name);
            if (level && json_integer_value(level) == exemption)
                json_array_append_new(operations, json_string(name));
        }
        if (json_array_size(operations) > 0)
            json_array_append_new(list,
                                  registration_make_rule(*resource, json_incref(operations), "*"));
    }
    return list;
}

static json_t *describe(const json_t *stored, void *context)
{
    const struct guard_rules *rules = context;
    json_auto_t *entries = read_other_entries(rules, stored);
    json_auto_t *wanted = json_object();
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_set_new(entries, replicas_own_id(rules->replicas), make_own_entry(rules));
    json_object_foreach(entries, id, entry)
        add_entry(wanted, entry);

    json_t *webhooks = json_array();
    for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++) {
        json_auto_t *list = make_rules(wanted, exemption);
        if (json_array_size(list) > 0)
            json_array_append_new(
                webhooks, registration_make_webhook(
                              rules->registration, guard_rules_route(rules->phase, exemption),
                              json_incref(list), exemption_make_selector(exemption)));
    }
    AUTO_FREE char *version = json_dumps(wanted, JSON_COMPACT | JSON_SORT_KEYS);
    AUTO_FREE char *listed = json_dumps(entries, JSON_COMPACT | JSON_SORT_KEYS);
    json_array_append_new(webhooks,
                          registration_make_probe(rules->registration, text_hash(version)));
    return json_pack("{s:{s:s}, s:o}", "annotations", REPLICAS_ANNOTATION, listed, "webhooks",
                     webhooks);
}

static bool is_wanted_by_others(const json_t *stored, void *context)
{
    struct guard_rules *rules = context;
    json_auto_t *others = read_other_entries(rules, stored);
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(others, id, entry)
        if (replicas_check(rules->replicas, id) == REPLICA_ALIVE)
            return true;
    return rules->is_in_doubt = json_object_size(others) > 0;
}

/* The names sort early, so that other webhooks see a pod with its defaults. */
static const struct registration_type types[ADMISSION_PHASES] = {
    {.name = "00-davit-guards",
     .is_mutating = true,
     .domain = "guards.davit.invalid",
     .probe_route = "mutate-probe",
     .probe_label = "davit-mutate-probe",
     .describe = describe,
     .is_wanted_by_others = is_wanted_by_others},
    {.name = "00-davit-guards",
     .domain = "guards.davit.invalid",
     .probe_route = "validate-probe",
     .probe_label = "davit-validate-probe",
     .describe = describe,
     .is_wanted_by_others = is_wanted_by_others},
};

bool guard_rules_can_act(const struct hook *hook)
{
    const struct plan_webhook *webhooks = hook->context->inputs.plan->webhooks;
    return hook->has_webhook && webhooks[WEBHOOK_MUTATING].may_call_davit &&
           webhooks[WEBHOOK_VALIDATING].may_call_davit;
}

void guard_rules_settle(struct guard_rules *rules, struct hook_step next)
{
    if (!rules->is_watching)
        registration_watch(rules->registration);
    rules->is_watching = true;
    rules->is_in_doubt = false;
    if (guard_rules_can_act(rules->hook))
        registration_ensure(rules->registration, next);
    else
        registration_withdraw(rules->registration, next);
}

bool guard_rules_are_in_doubt(const struct guard_rules *rules)
{
    return rules->is_in_doubt;
}

struct guard_rules *guard_rules_new(struct hook *hook, enum guard_phase phase,
                                    struct replicas *replicas)
{
    struct guard_rules *rules = memory_alloc(sizeof *rules);
    *rules = (struct guard_rules){.hook = hook,
                                  .phase = phase,
                                  .replicas = replicas,
                                  .registration = registration_new(hook, &types[phase], rules)};
    return rules;
}

void guard_rules_free(struct guard_rules *rules)
{
    registration_free(rules->registration);
    free(rules);
}
