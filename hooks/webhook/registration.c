#include "hooks/webhook/registration.h"

#include "hooks/webhook/listener.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/kube/object.h"
#include "lib/kube/selector.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define API "/apis/admissionregistration.k8s.io/v1/"
#define PROBE_PATH "/api/v1/namespaces/kube-system/configmaps?dryRun=All"
#define PROBE_REPLY "davit's rules are in force"

enum {
    PROBE_TIMEOUT_MS = 10000
};

struct registration {
    struct hook *hook;
    const struct registration_type *type;
    void *context;
    int64_t version;
    int64_t changed_ms;
    uint64_t probe_version;
    struct hook_step next;
};

static const char *collection_of(const struct registration_type *type)
{
    return type->is_mutating ? API "mutatingwebhookconfigurations"
                             : API "validatingwebhookconfigurations";
}

static char *path_of(const struct registration_type *type)
{
    return memory_format("%s/%s", collection_of(type), type->name);
}

static void note_effect(const struct registration *registration, bool is_in_effect)
{
    if (registration->type->on_effect)
        registration->type->on_effect(is_in_effect, registration->context);
}

json_t *registration_make_rule(const char *resource, json_t *operations, const char *scope)
{
    const char *dot = strchr(resource, '.');
    return json_pack("{s:[s], s:[s], s:[s#], s:o, s:s}", "apiGroups", dot ? dot + 1 : "",
                     "apiVersions", "*", "resources", resource, (int)strcspn(resource, "."),
                     "operations", operations, "scope", scope);
}

/* With every default spelt out, so that it compares equal to what the server returns. */
json_t *registration_make_webhook(const struct registration *registration, const char *route,
                                  json_t *rules, json_t *namespace_selector)
{
    json_t *client = webhook_listener_client_config(registration->hook->context->webhook, route);
    return json_pack("{s:o, s:o, s:o, s:o, s:{}, s:s, s:s, s:s, s:i, s:[s], s:s*}", "name",
                     json_sprintf("%s.%s", route, registration->type->domain), "clientConfig",
                     client, "rules", rules, "namespaceSelector", namespace_selector,
                     "objectSelector", "failurePolicy", "Fail", "matchPolicy", "Equivalent",
                     "sideEffects", "NoneOnDryRun", "timeoutSeconds", 10, "admissionReviewVersions",
                     "v1", "reinvocationPolicy",
                     registration->type->is_mutating ? "IfNeeded" : NULL);
}

static json_t *make_probe_labels(const struct registration *registration)
{
    return json_pack("{s:o}", registration->type->probe_label,
                     json_sprintf("%016" PRIx64, registration->probe_version));
}

json_t *registration_make_probe(struct registration *registration, uint64_t version)
{
    registration->probe_version = version;
    json_t *rules = json_pack(
        "[o]", registration_make_rule("configmaps", json_pack("[s]", "CREATE"), "Namespaced"));
    json_t *probe = registration_make_webhook(registration, registration->type->probe_route, rules,
                                              json_object());
    json_object_set_new(json_at(probe, "objectSelector"), "matchLabels",
                        make_probe_labels(registration));
    return probe;
}

static void answer_probe(struct webhook_review *review, const json_t *request, void *context)
{
    (void)request;
    (void)context;
    webhook_answer(review, 403, PROBE_REPLY);
}

static void on_probed(const struct api_reply *reply, void *context)
{
    const struct registration *registration = context;
    struct hook *hook = registration->hook;
    if (reply->failure && strstr(reply->failure, PROBE_REPLY)) {
        note_effect(registration, true);
        registration->next.take(registration->next.context);
    } else if (clock_now_ms() - registration->changed_ms < PROBE_TIMEOUT_MS) {
        hook_repeat(hook);
    } else {
        hook_fail(hook, "kube-apiserver does not call the webhook: %s",
                  reply->failure ? reply->failure : "a probe got through");
    }
}

static void send_probe(struct registration *registration)
{
    json_auto_t *probe =
        json_pack("{s:{s:s, s:o}}", "metadata", "name", registration->type->probe_label, "labels",
                  make_probe_labels(registration));
    hook_send(registration->hook, (struct api_request){.method = "POST",
                                                       .path = PROBE_PATH,
                                                       .body = probe,
                                                       .on_reply = on_probed,
                                                       .context = registration});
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
    struct registration *registration = context;
    const struct registration_type *type = registration->type;
    if (reply->failure && reply->status != 404) {
        hook_fail(registration->hook, "read the webhook's registration: %s", reply->failure);
        return;
    }
    const json_t *stored = reply->failure ? NULL : reply->object;
    if (object_version(stored) != registration->version)
        registration->changed_ms = clock_now_ms();
    registration->version = object_version(stored);

    json_auto_t *content = type->describe(stored, registration->context);
    if (json_equal(json_at(content, "webhooks"), json_at(stored, "webhooks")) &&
        selector_has_pairs(json_at(content, "annotations"),
                           json_at(stored, "metadata.annotations"))) {
        send_probe(registration);
        return;
    }
    json_auto_t *wanted =
        json_pack("{s:{s:s, s:O*, s:O*}, s:O}", "metadata", "name", type->name, "resourceVersion",
                  json_at(stored, "metadata.resourceVersion"), "annotations",
                  json_at(content, "annotations"), "webhooks", json_at(content, "webhooks"));
    note_effect(registration, false);
    hook_store(registration->hook, collection_of(type), wanted, on_stored);
}

void registration_watch(const struct registration *registration)
{
    hook_wake_on_change(registration->hook, collection_of(registration->type),
                        registration->type->name);
}

void registration_ensure(struct registration *registration, struct hook_step next)
{
    struct hook *hook = registration->hook;
    AUTO_FREE char *path = path_of(registration->type);
    registration->next = next;
    if (webhook_listener_await(hook->context->webhook, hook))
        hook_send(hook,
                  (struct api_request){.path = path, .on_reply = on_read, .context = registration});
}

static void on_withdrawn(const struct api_reply *reply, void *hook)
{
    if (reply->failure && reply->status != 404 && reply->status != 409)
        hook_fail(hook, "remove the webhook's registration: %s", reply->failure);
    else
        hook_repeat(hook);
}

/* A davit that may not even read it has never made one. */
static void on_read_to_withdraw(const struct api_reply *reply, void *context)
{
    struct registration *registration = context;
    bool is_absent = reply->status == 404 || reply->status == 403;
    if (reply->failure && !is_absent) {
        hook_fail(registration->hook, "read the webhook's registration: %s", reply->failure);
        return;
    }
    if (is_absent ||
        registration->type->is_wanted_by_others(reply->object, registration->context)) {
        registration->next.take(registration->next.context);
        return;
    }
    AUTO_FREE char *path = path_of(registration->type);
    json_auto_t *options = json_pack("{s:{s:O*}}", "preconditions", "resourceVersion",
                                     json_at(reply->object, "metadata.resourceVersion"));
    hook_send(registration->hook,
              (struct api_request){
                  .method = "DELETE", .path = path, .body = options, .on_reply = on_withdrawn});
}

void registration_withdraw(struct registration *registration, struct hook_step next)
{
    AUTO_FREE char *path = path_of(registration->type);
    registration->next = next;
    hook_send(registration->hook, (struct api_request){.path = path,
                                                       .on_reply = on_read_to_withdraw,
                                                       .context = registration});
}

static void on_removed(const struct api_reply *reply, void *hook)
{
    if (reply->failure && reply->status != 404)
        hook_fail(hook, "remove the webhook's registration: %s", reply->failure);
    else
        hook_succeed(hook);
}

void registration_remove(struct hook *hook, const struct registration_type *type)
{
    AUTO_FREE char *path = path_of(type);
    hook_send(hook, (struct api_request){.method = "DELETE", .path = path, .on_reply = on_removed});
}

int64_t registration_changed_ms(const struct registration *registration)
{
    return registration->changed_ms;
}

struct registration *registration_new(struct hook *hook, const struct registration_type *type,
                                      void *context)
{
    struct registration *registration = memory_alloc(sizeof *registration);
    *registration = (struct registration){.hook = hook, .type = type, .context = context};
    webhook_router_add(webhook_listener_router(hook->context->webhook),
                       (struct webhook_route){type->probe_route, .handle = answer_probe});
    return registration;
}

void registration_free(struct registration *registration)
{
    webhook_router_remove(webhook_listener_router(registration->hook->context->webhook),
                          registration->type->probe_route);
    free(registration);
}
