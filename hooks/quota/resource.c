/* A run of the hook makes sure of the webhook's certificate and its server, of the CRD, and then of
 * the registration. */
#include "hooks/quota/controller.h"

#include "lib/base/json.h"
#include "lib/kube/object.h"
#include "lib/net/base64.h"

#include <string.h>

#define SECRETS "/api/v1/namespaces/" LEDGER_NAMESPACE "/secrets"

enum {
    NUDGE_AT_REPEAT = 20,
    MAX_REVIEW = 8 << 20, /* an object and its old version, of 3 MiB each at most */
};

/* The webhook checks the spec, and can say more than a schema. `oc create` sends nulls. */
static json_t *make_crd(void)
{
    json_auto_t *open = json_pack("{s:s, s:b, s:b}", "type", "object", "nullable", true,
                                  "x-kubernetes-preserve-unknown-fields", true);
    json_t *spec = json_pack(
        "{s:s, s:[ss], s:{s:{s:s, s:{s:O, s:O}}, s:{s:s, s:{s:O, s:O, s:{s:s, s:{s:s}}}}}}", "type",
        "object", "required", "selector", "quota", "properties", "selector", "type", "object",
        "properties", "labels", open, "annotations", open, "quota", "type", "object", "properties",
        "hard", open, "scopeSelector", open, "scopes", "type", "array", "items", "type", "string");
    json_t *version = json_pack("{s:s, s:b, s:b, s:{s:{}}, s:{s:{s:s, s:[s], s:{s:o, s:O}}}}",
                                "name", "v1", "served", true, "storage", true, "subresources",
                                "status", "schema", "openAPIV3Schema", "type", "object", "required",
                                "spec", "properties", "spec", spec, "status", open);
    return json_pack("{s:{s:s}, s:{s:s, s:s, s:{s:s, s:s, s:[s]}, s:[o]}}", "metadata", "name",
                     QUOTA_CRD, "spec", "group", QUOTA_GROUP, "scope", "Cluster", "names", "plural",
                     QUOTA_PLURAL, "kind", "ClusterResourceQuota", "shortNames", "clusterquota",
                     "versions", version);
}

static void on_created(const struct api_reply *reply, void *hook)
{
    if (reply->failure && reply->status != 409)
        hook_fail(hook, "%s", reply->failure);
    else
        hook_repeat(hook);
}

/* Replicas share one registration, and so one certificate. */
static void create_secret(struct hook *hook)
{
    AUTO_ARENA struct arena arena = {0};
    struct certificate_request request = {.common_name = REGISTRATION_NAME,
                                          .hosts = texts_of(&arena, "127.0.0.1"),
                                          .uses = USE_SERVER,
                                          .days = 100 * 365};
    struct identity identity;
    struct error err;
    if (!pki_issue(&arena, &request, &identity, &err)) {
        hook_fail(hook, "%s", err.text);
        return;
    }
    json_auto_t *secret = json_pack("{s:{s:s}, s:b, s:{s:s, s:s, s:s}}", "metadata", "name",
                                    REGISTRATION_NAME, "immutable", true, "stringData", "version",
                                    "1", "certificate", identity.certificate, "key", identity.key);
    hook_store(hook, SECRETS, secret, on_created);
}

static bool serve(struct office *office, const json_t *secret, struct error *err)
{
    const struct hook_context *context = office->hook->context;
    AUTO_BUFFER struct buffer certificate = {0};
    AUTO_BUFFER struct buffer key = {0};
    (void)base64_decode(json_text_at(secret, "data.certificate"), &certificate);
    (void)base64_decode(json_text_at(secret, "data.key"), &key);
    struct server_tls tls = {{buffer_text(&certificate), buffer_text(&key)},
                             context->webhook_client};
    struct server_handler handler = {
        .serve = webhook_serve, .context = office, .tls = &tls, .max_body_bytes = MAX_REVIEW};
    struct address address = {"127.0.0.1", context->webhook_port};
    if (!server_start(context->loop, address, handler, &office->server, err))
        return error_set(err,
                         "the webhook: %s; see --webhook-port, and Secret " LEDGER_NAMESPACE
                         "/" REGISTRATION_NAME,
                         err->text);
    office->certificate = buffer_steal(&certificate);
    return true;
}

static void on_secret(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct error err;
    if (reply->status == 404)
        create_secret(hook);
    else if (reply->failure || !serve(hook->state, reply->object, &err))
        hook_fail(hook, "%s", reply->failure ? reply->failure : err.text);
    else
        hook_repeat(hook);
}

static void await_crd(struct hook *hook, const json_t *crd)
{
    const json_t *names = object_condition(crd, "NamesAccepted");
    if (strcmp(json_text_at(names, "status"), "False") == 0) {
        hook_fail(hook, "CRD " QUOTA_CRD ": %s", json_text_at(names, "message"));
    } else if (hook->repeats == NUDGE_AT_REPEAT) {
        /* A server that was stopped while it set a CRD up goes on only once the CRD changes. */
        json_auto_t *patch = json_pack("{s:{s:{s:o}}}", "metadata", "annotations", "davit-nudged",
                                       object_time_now(true));
        hook_send(hook, (struct api_request){.method = "PATCH",
                                             .path = API_CRDS "/" QUOTA_CRD,
                                             .content_type = "application/merge-patch+json",
                                             .body = patch,
                                             .on_reply = on_created});
    } else {
        hook_repeat(hook);
    }
}

static void on_crd(const struct api_reply *reply, void *context)
{
    struct hook *hook = context;
    struct office *office = hook->state;
    if (reply->status == 404) {
        json_auto_t *crd = make_crd();
        hook_store(hook, API_CRDS, crd, on_created);
    } else if (reply->failure) {
        hook_fail(hook, "%s", reply->failure);
    } else if (!object_condition_holds(reply->object, "Established")) {
        await_crd(hook, reply->object);
    } else if (!hook->watches) {
        books_open(office);
        hook_repeat(hook);
    } else if (books_are_synced(office)) {
        registration_ensure(hook);
    } else {
        hook_repeat(hook);
    }
}

void setup_run(struct hook *hook)
{
    const struct office *office = hook->state;
    if (!office->hook)
        registration_remove(hook);
    else if (!office->server)
        hook_send(hook, (struct api_request){.path = SECRETS "/" REGISTRATION_NAME,
                                             .on_reply = on_secret});
    else
        hook_send(hook, (struct api_request){.path = API_CRDS "/" QUOTA_CRD, .on_reply = on_crd});
}
