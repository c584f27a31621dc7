#include "admission/plugins/scc/usage.h"

#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"

/* As in OpenShift, it is not in system:authenticated. */
json_t *scc_make_service_account(const char *namespace, const json_t *pod)
{
    const char *name = json_text_at(pod, "spec.serviceAccountName");
    if (*name == '\0')
        return NULL;
    return json_pack(
        "{s:o, s:[s, o]}", "username", json_sprintf("system:serviceaccount:%s:%s", namespace, name),
        "groups", "system:serviceaccounts", json_sprintf("system:serviceaccounts:%s", namespace));
}

static bool is_listed(const struct scc *scc, const json_t *user)
{
    size_t index = 0;
    const json_t *group = NULL;
    json_array_foreach(json_at(user, "groups"), index, group)
        if (json_object_get(scc->groups, json_string_value(group)))
            return true;
    return json_object_get(scc->users, json_text_at(user, "username")) != NULL;
}

static enum access_answer may_use(const struct scc *scc, const struct facts *facts,
                                  const json_t *user, enum freshness freshness)
{
    if (!user)
        return ACCESS_DENIED;
    if (is_listed(scc, user))
        return ACCESS_ALLOWED;
    return facts->may(&(struct access){user, "use", SCC_GROUP, SCC_PLURAL, .name = scc->name},
                      freshness, facts->context);
}

enum scc_user scc_find_user(const struct scc *scc, const struct scc_users *users,
                            enum freshness freshness)
{
    enum access_answer account = may_use(scc, users->facts, users->service_account, freshness);
    if (account == ACCESS_ALLOWED)
        return SCC_USER_SERVICE_ACCOUNT;
    enum access_answer requester = may_use(scc, users->facts, users->requester, freshness);
    if (account == ACCESS_UNKNOWN || requester == ACCESS_UNKNOWN)
        return SCC_USER_UNKNOWN;
    return requester == ACCESS_ALLOWED ? SCC_USER_REQUESTER : SCC_USER_NOBODY;
}
