#include "hooks/quota/rules.h"

#include "admission/quota/decision.h"
#include "hooks/quota/resource.h"
#include "hooks/webhook/registration.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <sys/param.h>

#define LIMITED_ANNOTATION "davit-limited-resources"

enum {
    LINGER_MS = 2000
};

struct rules {
    struct hook *hook;
    const struct store *store;
    struct registration *registration;
    int64_t changed_ms;
    json_t *described; /* the resources of the registration as it was last wanted, as keys */
    json_t *in_effect;
};

/* A rule that we see no need for stays a while: another replica may know of a newer quota. */
static struct texts choose_resources(struct arena *arena, const struct rules *rules,
                                     const json_t *stored)
{
    struct texts resources = json_to_texts(arena, store_limited(rules->store));
    const json_t *listed =
        json_object_get(json_at(stored, "metadata.annotations"), LIMITED_ANNOTATION);
    struct texts others = texts_split(arena, json_string_value(listed), ",");
    int64_t changed_ms = MAX(rules->changed_ms, registration_changed_ms(rules->registration));
    int64_t linger_ms = changed_ms + LINGER_MS - clock_now_ms();
    FOR_EACH(other, &others) {
        if (linger_ms > 0 && !texts_has(&resources, *other)) {
            texts_add(arena, &resources, *other);
            hook_wake(rules->hook, linger_ms);
        }
    }
    texts_sort(&resources);
    return resources;
}

static json_t *make_usage_webhook(const struct rules *rules, const struct texts *resources)
{
    json_t *list = json_array();
    FOR_EACH(resource, resources) {
        json_array_append_new(
            list,
            registration_make_rule(
                *resource,
                json_pack("[s, s*]", "CREATE", footprint_needs_spec(*resource) ? "UPDATE" : NULL),
                "Namespaced"));
        if (text_equal(*resource, "pods"))
            json_array_append_new(
                list,
                registration_make_rule("pods/resize", json_pack("[s]", "UPDATE"), "Namespaced"));
    }
    return registration_make_webhook(rules->registration, QUOTA_ROUTE_USAGE, list,
                                     quota_enforced_namespaces());
}

static json_t *describe(const json_t *stored, void *context)
{
    struct rules *rules = context;
    AUTO_ARENA struct arena arena = {0};
    struct texts resources = choose_resources(&arena, rules, stored);
    json_object_clear(rules->described);
    FOR_EACH(resource, &resources)
        json_object_set(rules->described, *resource, json_true());
    AUTO_FREE char *version = json_dumps(rules->described, JSON_COMPACT | JSON_SORT_KEYS);

    json_t *validation = registration_make_webhook(
        rules->registration, QUOTA_ROUTE_VALIDATION,
        json_pack("[o]", registration_make_rule(QUOTA_CRD, json_pack("[s, s]", "CREATE", "UPDATE"),
                                                "Cluster")),
        json_object());
    json_t *probe = registration_make_probe(rules->registration, text_hash(version));
    json_t *usage = resources.count > 0 ? make_usage_webhook(rules, &resources) : NULL;
    return json_pack("{s:{s:s}, s:[o, o, o*]}", "annotations", LIMITED_ANNOTATION,
                     texts_join(&arena, &resources, ","), "webhooks", validation, probe, usage);
}

static void on_effect(bool is_in_effect, void *context)
{
    struct rules *rules = context;
    json_object_clear(rules->in_effect);
    if (is_in_effect)
        json_object_update(rules->in_effect, rules->described);
}

static const struct registration_type registration_type = {
    .name = "davit-cluster-quota",
    .domain = "quota.davit.invalid",
    .probe_route = "probe",
    .probe_label = "davit-quota-probe",
    .describe = describe,
    .on_effect = on_effect,
};

void rules_watch(const struct rules *rules)
{
    registration_watch(rules->registration);
}

void rules_register(struct rules *rules, struct hook_step next)
{
    registration_ensure(rules->registration, next);
}

void rules_unregister(struct hook *hook)
{
    registration_remove(hook, &registration_type);
}

void rules_note_change(struct rules *rules)
{
    rules->changed_ms = clock_now_ms();
    hook_wake(rules->hook, 0);
}

bool rules_are_in_effect(const struct rules *rules, const char *resource)
{
    return json_object_get(rules->in_effect, resource) != NULL;
}

struct rules *rules_new(struct hook *hook, const struct store *store)
{
    struct rules *rules = memory_alloc(sizeof *rules);
    *rules = (struct rules){.hook = hook,
                            .store = store,
                            .registration = registration_new(hook, &registration_type, rules),
                            .described = json_object(),
                            .in_effect = json_object()};
    return rules;
}

void rules_free(struct rules *rules)
{
    registration_free(rules->registration);
    json_decref(rules->described);
    json_decref(rules->in_effect);
    free(rules);
}
