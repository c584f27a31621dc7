/* Scope: a token with OAuth scopes may do only what one of them allows. It never grants anything:
 * what it does not deny is left to the authorizers after it. */
#include "admission/plugins/guard.h"
#include "admission/plugins/table.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/kube/policy_rule.h"

#include <string.h>

enum {
    MAX_SCOPES = 256 /* each may cost a read */
};

#define EVERY_SCOPE ""

/* Lists are separated by spaces, and "core" stands for the group with no name. */
static const struct fixed_rule {
    const char *scope;
    const char *verbs;
    const char *groups;
    const char *resources;
    const char *names;
    const char *urls;
} fixed_rules[] = {
    {EVERY_SCOPE, "get",
     .urls = "/ /.well-known /.well-known/* /api /api/* /apis /apis/* /oapi /oapi/* /openapi/v2 "
             "/osapi /osapi/ /swagger-2.0.0.pb-v1 /swagger.json /swaggerapi /swaggerapi/* "
             "/version /version/*"},
    {"user:info", "get", "user.openshift.io core", "users", .names = "~"},
    {"user:check-access", "create", "authorization.k8s.io",
     .resources = "selfsubjectaccessreviews"},
    {"user:check-access", "create", "authorization.openshift.io core",
     .resources = "selfsubjectrulesreviews"},
    {"user:list-scoped-projects", "list watch", "project.openshift.io core",
     .resources = "projects"},
    {"user:list-projects", "list watch", "project.openshift.io core", .resources = "projects"},
    {"user:list-projects", "get", "core", .resources = "namespaces"},
    {"user:full", "*", "*", "*", .urls = "*"},
};

/* What a role's scope leaves out unless it ends in ":!", as it would lead to more rights. */
static const char *const escalating[][2] = {
    {"core", "secrets"},
    {"core image.openshift.io", "imagestreams/secrets"},
    {"core oauth.openshift.io", "oauthaccesstokens oauthauthorizetokens"},
    {"core authorization.openshift.io", "clusterrolebindings clusterroles rolebindings roles"},
    {"network.openshift.io", "service/externalips"},
};

/* The search for a scope that allows one request. */
struct search {
    struct guard_call *call;
    struct policy_request request;
    bool is_allowed;
    bool lacks_role;
    struct texts errors;
};

static json_t *make_list(struct arena *arena, const char *words)
{
    struct texts texts = texts_split(arena, words ? words : "", " ");
    FOR_EACH(text, &texts)
        *text = text_equal(*text, "core") ? "" : *text;
    return json_from_texts(&texts);
}

/* False if the scope has no such rules. */
static bool try_fixed_rules(struct search *search, const char *scope)
{
    struct arena *arena = search->call->arena;
    bool is_known = false;
    for (const struct fixed_rule *each = fixed_rules; each < fixed_rules + COUNT_OF(fixed_rules);
         each++) {
        if (!text_equal(each->scope, scope))
            continue;
        json_auto_t *rule = json_pack(
            "{s:o, s:o, s:o, s:o, s:o}", "verbs", make_list(arena, each->verbs), "apiGroups",
            make_list(arena, each->groups), "resources", make_list(arena, each->resources),
            "resourceNames", make_list(arena, each->names), "nonResourceURLs",
            make_list(arena, each->urls));
        search->is_allowed = search->is_allowed || policy_rule_allows(rule, &search->request);
        is_known = true;
    }
    return is_known;
}

/* Whether the rule names the request's resource, and any group in which that is escalating. */
static bool is_escalating(const struct search *search, const json_t *rule)
{
    struct arena *arena = search->call->arena;
    for (size_t i = 0; i < COUNT_OF(escalating) && !search->request.url; i++) {
        struct texts resources = texts_split(arena, escalating[i][1], " ");
        json_auto_t *groups = make_list(arena, escalating[i][0]);
        for (size_t k = 0; k < json_array_size(groups); k++)
            if (texts_has(&resources, search->request.resource) &&
                json_array_has(json_at(rule, "apiGroups"), json_array_get(groups, k)))
                return true;
    }
    return false;
}

/* A wildcard could stand for anything escalating, so its whole rule is left out. */
static bool safe_part_allows(const struct search *search, const json_t *rule)
{
    if (json_array_has_text(json_at(rule, "verbs"), "*") ||
        json_array_has_text(json_at(rule, "resources"), "*") ||
        json_array_has_text(json_at(rule, "apiGroups"), "*") ||
        !policy_rule_allows(rule, &search->request))
        return false;
    return !is_escalating(search, rule);
}

/* "role:NAME:NAMESPACE", where the name may have colons. */
static void try_role(struct search *search, const char *scope)
{
    struct guard_call *call = search->call;
    bool may_escalate = text_ends(scope, ":!");
    char *name = arena_slice(call->arena, scope, strlen(scope) - (may_escalate ? 2 : 0));
    name += strcspn(name, ":");
    name += *name != '\0';
    char *colon = strrchr(name, ':');
    if (!colon || colon == name || colon[1] == '\0') {
        texts_add(call->arena, &search->errors,
                  arena_format(call->arena, "bad format for scope %s", scope));
        return;
    }
    *colon = '\0';
    if (!text_equal(colon + 1, "*") && !text_equal(colon + 1, call->request->namespace))
        return;
    const json_t *role = guard_read(call, "/apis/rbac.authorization.k8s.io/v1/clusterroles/%s",
                                    api_escape(call->arena, name));
    size_t index = 0;
    json_t *rule = NULL;
    search->lacks_role = search->lacks_role || !role;
    json_array_foreach(json_at(role, "rules"), index, rule)
        if (may_escalate ? policy_rule_allows(rule, &search->request)
                         : safe_part_allows(search, rule))
            search->is_allowed = true;
}

static struct policy_request read_request(struct arena *arena, const json_t *spec)
{
    const json_t *attributes = json_at(spec, "resourceAttributes");
    const char *subresource = json_text_at(attributes, "subresource");
    if (!attributes)
        return (struct policy_request){json_text_at(spec, "nonResourceAttributes.verb"),
                                       .url = json_text_at(spec, "nonResourceAttributes.path")};
    return (struct policy_request){
        json_text_at(attributes, "verb"), json_text_at(attributes, "group"),
        arena_format(arena, "%s%s%s", json_text_at(attributes, "resource"), *subresource ? "/" : "",
                     subresource),
        json_text_at(attributes, "name"), NULL};
}

static enum verdict authorize(struct guard_call *call)
{
    struct arena *arena = call->arena;
    struct texts scopes =
        json_to_texts(arena, json_object_get(json_at(call->object, "extra"), SCOPES_KEY));
    struct search search = {call, .request = read_request(arena, call->object)};
    call->code = 403;
    call->message = "a token may have at most 256 scopes";
    if (scopes.count == 0 || scopes.count > MAX_SCOPES)
        return scopes.count == 0 ? VERDICT_ALLOW : VERDICT_DENY;

    try_fixed_rules(&search, EVERY_SCOPE);
    FOR_EACH(scope, &scopes)
        if (!text_after(*scope, "role:") && (**scope == '\0' || !try_fixed_rules(&search, *scope)))
            texts_add(arena, &search.errors,
                      arena_format(arena, "no scope evaluator found for \"%s\"", *scope));
    FOR_EACH(scope, &scopes)
        if (text_after(*scope, "role:") && !search.is_allowed)
            try_role(&search, *scope);
    if (search.is_allowed)
        return VERDICT_ALLOW;
    if (search.lacks_role)
        texts_add(arena, &search.errors, "a cluster role could not be read");
    call->message = arena_format(
        arena, "scopes [%s] prevent this action%s%s", texts_join(arena, &scopes, " "),
        search.errors.count > 0 ? ", additionally the following non-fatal errors were reported: "
                                : "",
        search.errors.count > 0 ? field_errors_join(arena, &search.errors) : "");
    return search.lacks_role ? VERDICT_WAIT : VERDICT_DENY;
}

const struct guard scopes_guard = {.name = "Scope", .authorize = authorize};
