#include "admission/plugins/judge.h"
#include "admission/plugins/route/route.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "tests/support/json_text.h"

#define BOTH "create update"
#define NO_RIGHT ": Forbidden: you do not have permission"
#define LONG "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define SECRET(name) "{'tls': {'externalCertificate': {'name': '" name "'}}}"
#define HEADERS(list) "{'httpHeaders': {'actions': {'request': [" list "]}}}"
#define DELETE(name) "{'name': '" name "', 'action': {'type': 'Delete'}}"

struct row {
    const char *spec;
    const char *refusal; /* a part of it, or NULL */
    const char *old_spec;
    const char *verbs; /* on routes/custom-host; NULL if no review is answered */
};

struct world {
    const char *verbs;
    json_t *secrets;
};

static const json_t *get_namespace(enum freshness freshness, void *context)
{
    (void)freshness;
    (void)context;
    return json_null();
}

static json_t *read_secret(const char *path, enum read_need need, void *context)
{
    (void)need;
    const char *name = text_after(path, "/api/v1/namespaces/shop/secrets/");
    json_t *secret = json_object_get(((struct world *)context)->secrets, name);
    return secret || text_equal(name, "slow") ? secret : json_null();
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    const struct world *world = context;
    assert_int_equal(freshness, FACT_FRESH);
    if (!world->verbs)
        return ACCESS_UNKNOWN;
    bool is_allowed =
        text_equal(access->resource, "secrets")
            ? !text_equal(access->name, "private") || !text_equal(access->verb, "watch")
            : text_has_word(world->verbs, access->verb);
    return is_allowed ? ACCESS_ALLOWED : ACCESS_DENIED;
}

static json_t *make_route(const char *spec)
{
    json_t *route = spec ? parse_json("{'kind': 'Route', 'metadata': {'name': 'web.v2'},"
                                      " 'spec': {'to': {'name': 'web'}}}")
                         : NULL;
    json_object_update_new(json_at(route, "spec"), parse_json(spec));
    return route;
}

/* Runs one phase, and leaves its changes in the route. Returns the refusal, or NULL. */
static const char *run(struct arena *arena, enum guard_phase phase, json_t *route, json_t *old,
                       const char *verbs)
{
    json_auto_t *secrets = parse_json("{'shared': {'type': 'kubernetes.io/tls'}, 'opaque': {},"
                                      " 'private': {'type': 'kubernetes.io/tls'}}");
    struct world world = {verbs, secrets};
    struct facts facts = {get_namespace, .read = read_secret, .may = may, .context = &world};
    static const struct host_assignment settings = {"apps.example", .may_clear_host = true};
    struct guard_set guards = {.entries[GUARD_ROUTE_HOST].settings = &settings};
    struct guard_request request = {old ? OPERATION_UPDATE : OPERATION_CREATE,
                                    ROUTE_GROUP,
                                    ROUTE_PLURAL,
                                    "",
                                    "shop",
                                    "",
                                    .object = route,
                                    .old_object = old};
    AUTO_JUDGEMENT struct judgement judgement = {0};
    guards.is_on[GUARD_ROUTE_HOST] = guards.is_on[GUARD_ROUTE_DEFAULTS] = true;
    guards.is_on[GUARD_ROUTE_VALIDATION] = true;
    guards_judge(&guards, phase, &request, &facts, &judgement);
    json_object_update(route, judgement.object);
    return judgement.verdict == VERDICT_ALLOW
               ? NULL
               : arena_format(arena, "%s%s", judgement.verdict == VERDICT_WAIT ? "WAIT " : "",
                              judgement.message);
}

/* kube-apiserver may ask for the mutation twice. */
static const char *admit(struct arena *arena, json_t *route, json_t *old, const char *verbs)
{
    const char *refusal = run(arena, GUARD_MUTATE, route, old, verbs);
    refusal = refusal ? refusal : run(arena, GUARD_MUTATE, route, old, verbs);
    return refusal ? refusal : run(arena, GUARD_VALIDATE, route, old, verbs);
}

static void check_rows(const struct row *rows, size_t count)
{
    AUTO_ARENA struct arena arena = {0};
    for (const struct row *row = rows; row < rows + count; row++) {
        json_auto_t *route = make_route(row->spec);
        json_auto_t *old = make_route(row->old_spec);
        const char *refusal = admit(&arena, route, old, row->verbs);
        if (row->refusal ? !refusal || !strstr(refusal, row->refusal) : refusal != NULL)
            fail_msg("%s: %s", row->spec, refusal ? refusal : "it is allowed");
        assert_null(refusal ? strstr(refusal, "hush") : NULL);
    }
}

TEST(a_route_gets_a_host_and_its_defaults)
{
    static const char *const cases[][3] = {
        {"{}", "spec",
         "{'host': 'web-v2-shop.apps.example', 'wildcardPolicy': 'None',"
         " 'to': {'kind': 'Service', 'name': 'web', 'weight': 100}}"},
        {"{'host': ''}", "metadata.annotations", "{'openshift.io/host.generated': 'true'}"},
        {"{'subdomain': 'a', 'host': ''}", "spec.host", NULL},
        {"{'alternateBackends': []}", "spec.alternateBackends", NULL},
        {"{'alternateBackends': [{'name': 'b', 'kind': '', 'weight': 0}]}",
         "spec.alternateBackends", "[{'name': 'b', 'kind': 'Service', 'weight': 0}]"},
        {"{'tls': {'key': ''}}", "spec.tls", "{'termination': 'edge'}"},
        {"{'tls': {'termination': 'Reencrypt'}}", "spec.tls", "{'termination': 'reencrypt'}"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *route = make_route(cases[i][0]);
        assert_null(admit(&arena, route, NULL, NULL));
        assert_json(json_at(route, cases[i][1]), cases[i][2]);
    }
}

TEST(a_host_or_a_certificate_takes_a_right)
{
    static const struct row rows[] = {
        {"{'host': 'a'}", "spec.host" NO_RIGHT, NULL, "update"},
        {"{'host': 'web-v2-shop.apps.example'}", "spec.host" NO_RIGHT, NULL, ""},
        {"{'host': 'a'}", NULL, NULL, "create"},
        {"{'host': 'a'}", "WAIT", NULL, NULL},
        {"{'tls': {'key': 'hush'}}", "spec.tls" NO_RIGHT, NULL, "update"},
        {SECRET("shared"), "spec.tls" NO_RIGHT, NULL, ""},
        {"{'host': 'a', 'path': '/b'}", NULL, "{'host': 'a'}", ""},
        {"{'host': 'b'}", "spec.host" NO_RIGHT, "{'host': 'a'}", "create"},
        {"{}", "spec.host" NO_RIGHT, "{'host': 'a'}", "create"},
        {"{'host': 'b'}", NULL, "{'host': 'a'}", "update"},
        {"{'subdomain': 'b'}", "spec.subdomain" NO_RIGHT, "{}", "create"},
        {"{'tls': {'key': 'hush'}}", "spec.tls" NO_RIGHT, "{'tls': {'key': 'a'}}", ""},
        {"{'tls': {'key': 'b'}}", NULL, "{'tls': {'key': 'a'}}", "create"},
        {"{'tls': {'key': 'b'}}", NULL, "{}", "update"},
        {"{'tls': {'key': 'a'}}", NULL, "{'tls': {'key': 'a'}}", ""},
        {"{'tls': {}}", NULL, "{'tls': {'key': 'a'}}", ""},
        {SECRET("shared"), "spec.tls" NO_RIGHT, SECRET("shared"), ""},
    };
    check_rows(rows, COUNT_OF(rows));
}

TEST(a_later_webhook_cannot_turn_a_generated_host_into_a_chosen_one)
{
    static const char *const changes[] = {"{'host': 'bank.example'}",
                                          "{'wildcardPolicy': 'Subdomain'}"};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        json_auto_t *route = make_route("{}");
        assert_null(run(&arena, GUARD_MUTATE, route, NULL, ""));
        json_object_update_new(json_at(route, "spec"), parse_json(changes[i]));
        assert_contains(run(&arena, GUARD_VALIDATE, route, NULL, ""), NO_RIGHT);
    }
}

TEST(each_field_is_validated)
{
    static const char *const cases[][3] = {
        {"{'host': 'A.example'}", "spec.host: Invalid"},
        {"{'host': 'a.example.'}", "spec.host: Invalid"},
        {"{'host': '" LONG ".example'}", "63 characters"},
        {"{'host': '" LONG ".example'}", NULL, "{'host': '" LONG ".example'}"},
        {"{'host': 5}", "spec.host: Invalid value: must be of type string"},
        {"{'subdomain': 'a-'}", "spec.subdomain: Invalid"},
        {"{'wildcardPolicy': 'All'}", "must be None or Subdomain"},
        {"{'wildcardPolicy': 'Subdomain'}", "needs spec.host"},
        {"{'wildcardPolicy': 'Subdomain', 'host': 'a'}", "immutable", "{'host': 'a'}"},
        {"{'path': 'api'}", "must start with a slash"},
        {"{'path': '/a b'}", "no space"},
        {"{'path': '/a b'}", NULL, "{'path': '/a b'}"},
        {"{'path': '/', 'tls': {'termination': 'passthrough'}}", "spec.path: Invalid"},
        {"{'to': {}}", "spec.to.name: Required"},
        {"{'to': {'name': 'a', 'kind': 'Pod'}}", "spec.to.kind"},
        {"{'to': {'name': 'a', 'weight': 256}}", NULL},
        {"{'alternateBackends': [{'name': 'a', 'weight': 257}]}", "alternateBackends[0].weight"},
        {"{'alternateBackends': [{}, {}, {}, {}]}", "Too many"},
        {"{'port': {'targetPort': 'http'}}", NULL},
        {"{'port': {'targetPort': 0}}", "spec.port.targetPort"},
        {"{'tls': ['hush']}", "spec.tls: Invalid value: must be of type object"},
        {"{'tls': {'destinationCACertificate': 'hush'}}", "spec.tls.termination"},
        {"{'tls': {'termination': 'edge', 'destinationCACertificate': 'hush'}}", "only the term"},
        {"{'tls': {'termination': 'passthrough', 'key': 'hush'}}", "spec.tls.key: Forbidden"},
        {"{'tls': {'insecureEdgeTerminationPolicy': 'Allow'}}", NULL},
        {"{'tls': {'termination': 'passthrough', 'insecureEdgeTerminationPolicy': 'Allow'}}",
         "must be None or Redirect"},
        {"{'tls': {'certificate': 'hush', 'externalCertificate': {'name': 'shared'}}}", "either"},
        {SECRET("shared"), NULL},
        {SECRET("private"), "must be allowed to get, list and watch"},
        {SECRET("opaque"), "must be of type kubernetes.io/tls"},
        {SECRET("missing"), "no such Secret"},
        {SECRET("../shared"), "no such Secret"},
        {SECRET("slow"), "WAIT"},
        {HEADERS(DELETE("X-A")), NULL},
        {HEADERS(DELETE("X-A") "," DELETE("X-A")), "request[1].name"},
        {HEADERS(DELETE("a b")), "request[0].name"},
        {HEADERS(DELETE("set-COOKIE")), "may not change this header"},
        {HEADERS("{'name': 'a', 'action': {'type': 'Set'}}"), "set.value: Required"},
        {HEADERS("{'name': 'a', 'action': {'type': 'Delete', 'set': {}}}"), "set: Forbidden"},
        {HEADERS("{'name': 'a'}"), "must be Set or Delete"},
        {"{'httpHeaders': {}, 'tls': {'termination': 'passthrough'}}", "spec.httpHeaders: Forb"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_rows(&(struct row){cases[i][0], cases[i][1], cases[i][2], BOTH}, 1);
}

TEST(a_headers_value_may_use_only_a_few_of_haproxys_samples)
{
    static const char *const good[] = {"a b", "100%%", "%[req.hdr(X-1)]", "é",
                                       "a%{+Q,E}[ssl_c_der,base64,lower]b"};
    static const char *const bad[] = {"100%",
                                      "a\\n",
                                      "%[res.hdr(a)]",
                                      "%[req.hdr()]",
                                      "%{}[ssl_c_der]",
                                      "%{+Q}",
                                      "%[ssl_c_der,upper]",
                                      "%[ssl_c_der",
                                      "%{+"};
    for (size_t i = 0; i < COUNT_OF(good) + COUNT_OF(bad); i++) {
        bool is_good = i < COUNT_OF(good);
        AUTO_FREE char *spec =
            memory_format("%s%s%s",
                          "{'httpHeaders': {'actions': {'request': [{'name': 'a', 'action':"
                          " {'type': 'Set', 'set': {'value': '",
                          is_good ? good[i] : bad[i - COUNT_OF(good)], "'}}}]}}}");
        check_rows(&(struct row){spec, is_good ? NULL : "set.value: Invalid", NULL, BOTH}, 1);
    }
}

TEST(a_finalizer_needs_a_domain)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *route = make_route("{}");
    json_object_set_new(json_at(route, "metadata"), "finalizers",
                        parse_json("['orphan', 'a.example/b', 'mine']"));
    assert_contains(admit(&arena, route, NULL, ""), "is invalid: metadata.finalizers[2]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_route_gets_a_host_and_its_defaults),
        cmocka_unit_test(a_host_or_a_certificate_takes_a_right),
        cmocka_unit_test(a_later_webhook_cannot_turn_a_generated_host_into_a_chosen_one),
        cmocka_unit_test(each_field_is_validated),
        cmocka_unit_test(a_headers_value_may_use_only_a_few_of_haproxys_samples),
        cmocka_unit_test(a_finalizer_needs_a_domain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
