/* The registration has three webhooks: one that checks quotas, one for what they limit, and a
 * probe. The probe matches only a label made from the rules. kube-apiserver takes in a registration
 * whole, so once a dry run reaches the probe, those rules act. */
#include "hooks/quota/controller.h"

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"
#include "lib/net/base64.h"

#include <inttypes.h>
#include <string.h>

#define LIMITED_ANNOTATION "davit-limited-resources"
#define PROBE_LABEL "davit-quota-probe"

enum {
    LINGER_MS = 2000,
    PROBE_TIMEOUT_MS = 10000,
};

static json_t *make_rule(const char *resource, bool on_create, bool on_update, const char *scope)
{
    const char *dot = strchr(resource, '.');
    return json_pack("{s:[s], s:[s], s:[s#], s:[s*, s*], s:s}", "apiGroups", dot ? dot + 1 : "",
                     "apiVersions", "*", "resources", resource, (int)strcspn(resource, "."),
                     "operations", on_create ? "CREATE" : NULL, on_update ? "UPDATE" : NULL,
                     "scope", scope);
}

/* With every default spelt out, so that it compares equal to what the server returns. */
static json_t *make_webhook(const struct office *office, const char *name, json_t *rules,
                            json_t *namespace_selector, json_t *object_selector)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *client = json_pack(
        "{s:o, s:s}", "url",
        json_sprintf("https://127.0.0.1:%d/%s", office->hook->context->webhook_port, name),
        "caBundle", base64_encode_text(&arena, office->certificate));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:s, s:s, s:s, s:i, s:[s]}", "name",
                     json_sprintf("%s.quota.davit.invalid", name), "clientConfig", client, "rules",
                     rules, "namespaceSelector", namespace_selector, "objectSelector",
                     object_selector, "failurePolicy", "Fail", "matchPolicy", "Equivalent",
                     "sideEffects", "NoneOnDryRun", "timeoutSeconds", 10, "admissionReviewVersions",
                     "v1");
}

static json_t *probe_labels(const struct office *office)
{
    AUTO_FREE char *text = json_dumps(office->probed, JSON_COMPACT | JSON_SORT_KEYS);
    return json_pack("{s:o}", PROBE_LABEL, json_sprintf("%016" PRIx64, text_hash(text)));
}

static json_t *make_webhooks(const struct office *office, const struct texts *resources)
{
    json_auto_t *rules = json_array();
    FOR_EACH(resource, resources) {
        json_array_append_new(
            rules, make_rule(*resource, true, footprint_needs_spec(*resource), "Namespaced"));
        if (text_equal(*resource, "pods"))
            json_array_append_new(rules, make_rule("pods/resize", false, true, "Namespaced"));
    }
    json_t *quota_rules = json_pack("[o]", make_rule(QUOTA_CRD, true, true, "Cluster"));
    json_t *probe_rules = json_pack("[o]", make_rule("configmaps", true, false, "Namespaced"));
    return json_pack(
        "[o, o, o*]", make_webhook(office, "quotas", quota_rules, json_object(), json_object()),
        make_webhook(office, "probe", probe_rules, json_object(),
                     json_pack("{s:o}", "matchLabels", probe_labels(office))),
        resources->count == 0 ? NULL
                              : make_webhook(office, "usage", json_incref(rules),
                                             quota_enforced_namespaces(), json_object()));
}

/* A rule that we see no need for stays a while: another replica may know of a newer quota. */
static struct texts choose_resources(struct arena *arena, struct office *office,
                                     const json_t *stored)
{
    struct texts resources = json_to_texts(arena, office->limited);
    const json_t *listed =
        json_object_get(json_at(stored, "metadata.annotations"), LIMITED_ANNOTATION);
    struct texts others = texts_split(arena, json_string_value(listed), ",");
    if (object_version(stored) != office->registration_version)
        office->registration_changed_ms = clock_now_ms();
    office->registration_version = object_version(stored);
    int64_t linger_ms = office->registration_changed_ms + LINGER_MS - clock_now_ms();
    FOR_EACH(other, &others) {
        if (linger_ms > 0 && !texts_has(&resources, *other)) {
            texts_add(arena, &resources, *other);
            hook_wake(office->hook, linger_ms);
        }
    }
    texts_sort(&resources);
    json_object_clear(office->probed);
    FOR_EACH(resource, &resources)
        json_object_set(office->probed, *resource, json_true());
    return resources;
}

static void on_probed(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct office *office = hook->state;
    if (reply->failure && strstr(reply->failure, PROBE_REPLY)) {
        json_object_clear(office->enforced);
        json_object_update(office->enforced, office->probed);
        hook_succeed(hook);
    } else if (clock_now_ms() - office->registration_changed_ms < PROBE_TIMEOUT_MS) {
        hook_repeat(hook);
    } else {
        hook_fail(hook, "kube-apiserver does not call the webhook: %s",
                  reply->failure ? reply->failure : "a probe got through");
    }
}

static void on_stored(const struct api_reply *reply, void *hook)
{
    if (reply->failure && reply->status != 409)
        hook_fail(hook, "register the webhook: %s", reply->failure);
    else
        hook_repeat(hook);
}

static void on_read(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct office *office = hook->state;
    if (reply->failure && reply->status != 404) {
        hook_fail(hook, "read the webhook's registration: %s", reply->failure);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    const json_t *stored = reply->failure ? NULL : reply->object;
    struct texts resources = choose_resources(&arena, office, stored);
    json_auto_t *wanted = json_pack(
        "{s:{s:s, s:O*, s:{s:s}}, s:o}", "metadata", "name", REGISTRATION_NAME, "resourceVersion",
        json_at(stored, "metadata.resourceVersion"), "annotations", LIMITED_ANNOTATION,
        texts_join(&arena, &resources, ","), "webhooks", make_webhooks(office, &resources));
    if (!json_equal(json_at(wanted, "webhooks"), json_at(stored, "webhooks"))) {
        json_object_clear(office->enforced);
        hook_store(hook, REGISTRATIONS, wanted, on_stored);
        return;
    }
    json_auto_t *probe = json_pack("{s:{s:s, s:o}}", "metadata", "name", PROBE_LABEL, "labels",
                                   probe_labels(office));
    hook_send(hook, (struct api_request){.method = "POST",
                                         .path = LEDGER_COLLECTION "?dryRun=All",
                                         .body = probe,
                                         .on_reply = on_probed});
}

void registration_ensure(struct hook *hook)
{
    hook_send(hook, (struct api_request){.path = REGISTRATIONS "/" REGISTRATION_NAME,
                                         .on_reply = on_read});
}

static void on_removed(const struct api_reply *reply, void *hook)
{
    if (reply->failure && reply->status != 404)
        hook_fail(hook, "remove the webhook's registration: %s", reply->failure);
    else
        hook_succeed(hook);
}

void registration_remove(struct hook *hook)
{
    hook_send(hook, (struct api_request){.method = "DELETE",
                                         .path = REGISTRATIONS "/" REGISTRATION_NAME,
                                         .on_reply = on_removed});
}
