/* ProjectAccess: a request for one project is allowed if the same request would be in the namespace
 * of that name. The access review that finds out has the user's scopes too. */
#include "admission/plugins/guard.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

static const char *find_verb(const json_t *spec)
{
    static const char *const verbs[] = {"get", "list", "watch", "update", "patch", "delete"};
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (text_equal(json_text_at(spec, "resourceAttributes.verb"), verbs[i]))
            return verbs[i];
    return NULL;
}

static enum verdict authorize(struct guard_call *call)
{
    const json_t *spec = call->object;
    const char *project = access_review_project(spec);
    const char *verb = find_verb(spec);
    if (!project || !verb)
        return VERDICT_ALLOW;
    json_auto_t *user = json_pack("{s:O*, s:O*, s:O*, s:O*}", "username", json_at(spec, "user"),
                                  "uid", json_at(spec, "uid"), "groups", json_at(spec, "groups"),
                                  "extra", json_at(spec, "extra"));
    struct access access = {user, verb, PROJECT_GROUP, "projects", .name = project};
    enum access_answer answer = call->facts->may(&access, FACT_FRESH, call->facts->context);
    call->grants = answer == ACCESS_ALLOWED;
    call->code = 403;
    call->message = "an access review in the project's namespace got no answer";
    return answer == ACCESS_UNKNOWN ? VERDICT_WAIT : VERDICT_ALLOW;
}

const struct guard project_access_guard = {
    .name = "ProjectAccess",
    .follows = "Scope",
    .authorize = authorize,
};
