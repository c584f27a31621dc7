#include "hooks/webhook/rules.h"

#include "admission/quota/footprint.h"
#include "admission/quota/spec.h"
#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/address.h"

#include <inttypes.h>
#include <string.h>

#define REPLICAS_ANNOTATION "davit-replicas-v1"
#define QUOTA_MARK "QUOTA"

const struct phase_names phase_names[ADMISSION_PHASES] = {
    [GUARD_MUTATE] = {"MutatingWebhookConfiguration",
                      "mutatingwebhookconfigurations",
                      {"mutate", "mutate", "mutate-policy", "mutate-scc"},
                      "mutate-probe"},
    [GUARD_VALIDATE] = {"ValidatingWebhookConfiguration",
                        "validatingwebhookconfigurations",
                        {"validate", "validate", "validate-policy", "validate-scc"},
                        "validate-probe"},
};

/* How an entry writes each exemption. A reader takes a number that it does not know for none. */
static const int numbers[EXEMPTION_COUNT] = {
    [EXEMPT_NONE] = 0, [EXEMPT_SYSTEM] = 1, [EXEMPT_OPTED_OUT] = 2, [EXEMPT_PLATFORM] = 3};

static enum exemption read_exemption(const json_t *number)
{
    for (enum exemption each = 0; each < EXEMPTION_COUNT; each++)
        if (numbers[each] == json_integer_value(number))
            return each;
    return EXEMPT_NONE;
}

static void want(json_t *wanted, const char *resource, const char *operation,
                 enum exemption exemption)
{
    json_t *operations = json_open_object(wanted, resource);
    const json_t *present = json_object_get(operations, operation);
    if (!present || exemption < read_exemption(present))
        json_object_set_new(operations, operation, json_integer(numbers[exemption]));
}

static void want_rule(json_t *wanted, const struct guard_rule *rule, enum exemption exemption)
{
    AUTO_FREE char *resource =
        memory_format("%s%s%s", rule->resource, *rule->group ? "." : "", rule->group);
    for (enum operation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each <<= 1)
        if (rule->operations & each)
            want(wanted, resource, operation_name(each), exemption);
}

static void want_quota(json_t *wanted, json_t *limited)
{
    const char *resource = NULL;
    json_t *value = NULL;
    want(wanted, QUOTA_CRD, "CREATE", EXEMPT_NONE);
    want(wanted, QUOTA_CRD, "UPDATE", EXEMPT_NONE);
    json_object_foreach(limited, resource, value) {
        want(wanted, resource, QUOTA_MARK, EXEMPT_PLATFORM);
        want(wanted, resource, "CREATE", EXEMPT_PLATFORM);
        if (footprint_needs_spec(resource))
            want(wanted, resource, "UPDATE", EXEMPT_PLATFORM);
        if (text_equal(resource, "pods"))
            want(wanted, "pods/resize", "UPDATE", EXEMPT_PLATFORM);
    }
}

json_t *rules_make_entry(const struct guard_set *guards, enum guard_phase phase, json_t *limited)
{
    json_t *wanted = json_object();
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const struct guard *guard = guard_of(id);
        if (guards->is_on[id] && guard_has_phase(guard, phase))
            for (const struct guard_rule *rule = guard_set_rules(guards, id); rule->resource;
                 rule++)
                want_rule(wanted, rule, guards->judges_default ? EXEMPT_NONE : guard->exemption);
    }
    if (limited && phase == GUARD_VALIDATE)
        want_quota(wanted, limited);
    return wanted;
}

/* The others are those of which an update counts too. */
json_t *rules_limit_everything(void)
{
    return json_pack("{s:b, s:b, s:b, s:b}", RULES_ANY_RESOURCE, true, "pods", true, "services",
                     true, "persistentvolumeclaims", true);
}

json_t *rules_read_entries(const json_t *stored)
{
    json_auto_t *entries =
        json_loads(json_text_at(stored, "metadata.annotations." REPLICAS_ANNOTATION), 0, NULL);
    return json_is_object(entries) ? json_incref(entries) : json_object();
}

struct rules_target rules_read_target(struct arena *arena, const json_t *stored)
{
    const json_t *client = json_at(json_array_get(json_at(stored, "webhooks"), 0), "clientConfig");
    AUTO_BUFFER struct buffer certificate = {0};
    struct url url;
    if (!address_parse_http_url(arena, json_text_at(client, "url"), &url) ||
        !text_equal(url.address.host, WEBHOOK_HOST) ||
        !base64_decode(json_text_at(client, "caBundle"), &certificate) || certificate.length == 0)
        return (struct rules_target){0};
    return (struct rules_target){url.address.port, arena_copy(arena, certificate.data)};
}

/* A reader that does not know quota's exemption makes the `plain` union, which only asks for more.
 */
static json_t *unite(json_t *entries, bool is_plain)
{
    json_t *wanted = json_object();
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(entries, id, entry) {
        const char *resource = NULL;
        json_t *operations = NULL;
        json_object_foreach(entry, resource, operations) {
            const char *operation = NULL;
            json_t *number = NULL;
            json_object_foreach(operations, operation, number) {
                enum exemption exemption = read_exemption(number);
                want(wanted, resource, operation,
                     is_plain && exemption == EXEMPT_PLATFORM ? EXEMPT_NONE : exemption);
            }
        }
    }
    return wanted;
}

json_t *rules_unite(json_t *entries)
{
    return unite(entries, false);
}

json_t *rules_find_limited(json_t *entries)
{
    json_auto_t *wanted = rules_unite(entries);
    json_t *limited = json_object_get(wanted, QUOTA_CRD) ? json_object() : NULL;
    const char *resource = NULL;
    json_t *operations = NULL;
    json_object_foreach(wanted, resource, operations)
        if (json_object_get(operations, QUOTA_MARK))
            json_object_set(limited, resource, json_true());
    return limited;
}

/* `resource` is like "pods" or "deployments.apps". */
static json_t *make_rule(const char *resource, json_t *operations, const char *scope)
{
    const char *dot = strchr(resource, '.');
    return json_pack("{s:[s], s:[s], s:[s#], s:O, s:s}", "apiGroups", dot ? dot + 1 : "",
                     "apiVersions", "*", "resources", resource, (int)strcspn(resource, "."),
                     "operations", operations, "scope", scope);
}

static json_t *make_rules(json_t *wanted, enum exemption exemption)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts resources = json_to_texts(&arena, wanted);
    const char *scope = exemption == EXEMPT_PLATFORM ? "Namespaced" : "*";
    json_t *list = json_array();
    texts_sort(&resources);
    FOR_EACH(resource, &resources) {
        json_auto_t *operations = json_array();
        for (enum operation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each <<= 1) {
            const char *name = operation_name(each);
            const json_t *number = json_object_get(json_object_get(wanted, *resource), name);
            if (number && read_exemption(number) == exemption)
                json_array_append_new(operations, json_string(name));
        }
        if (json_array_size(operations) > 0)
            json_array_append_new(list, make_rule(*resource, operations, scope));
    }
    return list;
}

/* With every default spelt out, so that it compares equal to what the server returns. */
static json_t *make_webhook(enum guard_phase phase, struct rules_target target, const char *route,
                            json_t *rules, enum exemption exemption)
{
    AUTO_ARENA struct arena arena = {0};
    const char *suffix = exemption == EXEMPT_PLATFORM ? "-quota" : "";
    return json_pack("{s:s++, s:{s:o, s:s}, s:O, s:o, s:{}, s:s, s:s, s:s, s:i, s:[s], s:s*}",
                     "name", route, suffix, ".guards.davit.invalid", "clientConfig", "url",
                     json_sprintf("https://" WEBHOOK_HOST ":%d/%s", target.port, route), "caBundle",
                     base64_encode_text(&arena, target.certificate), "rules", rules,
                     "namespaceSelector", exemption_make_selector(exemption), "objectSelector",
                     "failurePolicy", "Fail", "matchPolicy", "Equivalent", "sideEffects",
                     "NoneOnDryRun", "timeoutSeconds", 10, "admissionReviewVersions", "v1",
                     "reinvocationPolicy", phase == GUARD_MUTATE ? "IfNeeded" : NULL);
}

static json_t *make_probe(enum guard_phase phase, struct rules_target target, json_t *wanted)
{
    const char *route = phase_names[phase].probe_route;
    AUTO_FREE char *version = json_dumps(wanted, JSON_COMPACT | JSON_SORT_KEYS);
    json_auto_t *operations = json_pack("[s]", "CREATE");
    json_auto_t *rules = json_pack("[o]", make_rule("configmaps", operations, "Namespaced"));
    json_t *probe = make_webhook(phase, target, route, rules, EXEMPT_NONE);
    json_object_set_new(
        json_at(probe, "objectSelector"), "matchLabels",
        json_pack("{s+:o}", "davit-", route, json_sprintf("%016" PRIx64, text_hash(version))));
    return probe;
}

static json_t *make_webhooks(enum guard_phase phase, json_t *entries, struct rules_target target,
                             bool is_plain)
{
    json_auto_t *wanted = unite(entries, is_plain);
    json_t *webhooks = json_array();
    for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++) {
        json_auto_t *rules = make_rules(wanted, exemption);
        const char *route = phase_names[phase].routes[exemption];
        if (json_array_size(rules) > 0)
            json_array_append_new(webhooks, make_webhook(phase, target, route, rules, exemption));
    }
    json_array_append_new(webhooks, make_probe(phase, target, wanted));
    return webhooks;
}

/* The plain union will do, so that this davit never fights with one that writes it. */
json_t *rules_want(const json_t *stored, enum guard_phase phase, json_t *entries,
                   struct rules_target target)
{
    if (json_object_size(entries) == 0)
        return NULL;
    json_auto_t *listed = rules_read_entries(stored);
    json_auto_t *exact = make_webhooks(phase, entries, target, false);
    json_auto_t *plain = make_webhooks(phase, entries, target, true);
    const json_t *webhooks = json_at(stored, "webhooks");
    if (json_equal(listed, entries) && (json_equal(webhooks, exact) || json_equal(webhooks, plain)))
        return json_incref((json_t *)stored);
    AUTO_FREE char *text = json_dumps(entries, JSON_COMPACT | JSON_SORT_KEYS);
    return json_pack("{s:{s:{s:s}}, s:O}", "metadata", "annotations", REPLICAS_ANNOTATION, text,
                     "webhooks", exact);
}

json_t *rules_make_probe_object(const json_t *stored)
{
    const json_t *webhooks = json_at(stored, "webhooks");
    const json_t *probe = json_array_get(webhooks, json_array_size(webhooks) - 1);
    return json_pack("{s:{s:s, s:O*}}", "metadata", "name", "davit-probe", "labels",
                     json_at(probe, "objectSelector.matchLabels"));
}
