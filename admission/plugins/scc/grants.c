#include "admission/plugins/scc/grants.h"

#include "admission/plugins/scc/level.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/kube/policy_rule.h"
#include "lib/kube/role_binding.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#define ACCOUNTS_GROUP "Group/system:serviceaccounts"

/* One subject of a binding. An SCC's own users and groups count as a binding to a role that has
 * only that SCC. There can be tens of thousands, so each is one allocation. */
struct grant {
    struct grant *sibling; /* of the same binding */
    struct grant *prev;    /* for the same namespace */
    struct grant *next;
    const char *role;
    const char *account; /* the name of the only one that it is for, or "" */
    char namespace[];    /* whose accounts it is for, or "" for those of all */
};

/* The key of a role or a binding is "NAMESPACE/NAME", "/NAME", or the bare name of an SCC. */
struct grants {
    grants_callback *on_change;
    void *context;
    struct map levels;     /* of each SCC: two, by `range_has_root` */
    json_t *accounts;      /* a set */
    json_t *roles;         /* those that allow any SCC: their names, or true for all */
    struct map bindings;   /* the first grant of each that has any */
    struct map namespaces; /* the first grant for each that has any */
};

static void tell(const struct grants *grants, const char *namespace)
{
    if (grants->on_change)
        grants->on_change(namespace, grants->context);
}

static void free_binding(void *first)
{
    for (struct grant *grant = first, *sibling = NULL; grant; grant = sibling) {
        sibling = grant->sibling;
        free(grant);
    }
}

/* Puts the grant in its namespace's list, or takes it out. */
static void set_listed(struct grants *grants, struct grant *grant, bool is_listed)
{
    struct grant *list = map_remove(&grants->namespaces, grant->namespace);
    if (is_listed)
        DL_APPEND(list, grant);
    else
        DL_DELETE(list, grant);
    if (list)
        map_add(&grants->namespaces, grant->namespace, list);
    if (json_object_get(grants->roles, grant->role))
        tell(grants, grant->namespace);
}

static void remove_binding(struct grants *grants, const char *key)
{
    struct grant *first = map_remove(&grants->bindings, key);
    for (struct grant *grant = first; grant; grant = grant->sibling)
        set_listed(grants, grant, false);
    free_binding(first);
}

/* The namespace whose accounts the subject stands for, "" for all, or NULL for none. */
static char *read_subject(const char *subject, const char **account)
{
    const char *user = text_after(subject, "User/" ACCOUNT_USER_PREFIX);
    const char *group = text_after(subject, ACCOUNTS_GROUP ":");
    const char *colon = user ? strchr(user, ':') : NULL;
    *account = colon ? colon + 1 : "";
    if (colon && colon != user && **account)
        return memory_check(strndup(user, (size_t)(colon - user)));
    if (text_equal(subject, ACCOUNTS_GROUP) || text_equal(subject, "Group/system:authenticated"))
        return memory_copy_text("");
    return text_is_set(group) ? memory_copy_text(group) : NULL;
}

struct binding {
    const char *key;
    const char *namespace; /* the only one in which it counts, or "" */
    const char *role;
};

static void add_grant(struct grants *grants, const struct binding *binding, const char *subject)
{
    const char *account = NULL;
    AUTO_FREE char *home = read_subject(subject, &account);
    if (!home || (*home && *binding->namespace && !text_equal(home, binding->namespace)))
        return;
    const char *namespace = *home ? home : binding->namespace;
    struct grant *grant = memory_alloc(sizeof *grant + strlen(namespace) + strlen(account) +
                                       strlen(binding->role) + 3);
    char *next = stpcpy(grant->namespace, namespace) + 1;
    grant->account = next;
    next = stpcpy(next, account) + 1;
    grant->role = memcpy(next, binding->role, strlen(binding->role) + 1);
    grant->sibling = map_remove(&grants->bindings, binding->key);
    map_add(&grants->bindings, binding->key, grant);
    set_listed(grants, grant, true);
}

/* OpenShift's own controller passes over an account that is bound by its name as a user. Both may
 * write one label, so they must agree. */
static void put_binding(struct grants *grants, const char *namespace, const char *key,
                        const json_t *object)
{
    AUTO_FREE char *role = role_binding_role(namespace, object);
    size_t index = 0;
    const json_t *subject = NULL;
    remove_binding(grants, key);
    json_array_foreach(json_at(object, "subjects"), index, subject) {
        AUTO_FREE char *name = role_binding_subject(namespace, subject);
        if (role && !text_equal(json_text_at(subject, "kind"), "User"))
            add_grant(grants, &(struct binding){key, namespace, role}, name);
    }
}

static json_t *list_usable(const json_t *role)
{
    json_auto_t *usable = json_array();
    size_t index = 0;
    const json_t *rule = NULL;
    json_array_foreach(json_at(role, "rules"), index, rule) {
        json_t *names = json_at(rule, "resourceNames");
        struct policy_request request = {"use", SCC_GROUP, SCC_PLURAL,
                                         .name = json_string_value(json_array_get(names, 0))};
        if (!policy_rule_allows(rule, &request))
            continue;
        if (json_array_size(names) == 0)
            return json_true();
        json_array_extend(usable, names);
    }
    return json_array_size(usable) > 0 ? STEAL(usable) : NULL;
}

static void put_role(struct grants *grants, const char *namespace, const char *key,
                     const json_t *object)
{
    json_auto_t *usable = list_usable(object);
    const json_t *known = json_object_get(grants->roles, key);
    if (usable == known || json_equal(usable, known))
        return;
    if (usable)
        json_object_set(grants->roles, key, usable);
    else
        json_object_del(grants->roles, key);
    tell(grants, namespace);
}

static void add_listed(struct grants *grants, const char *name, const char *kind, json_t *set)
{
    const char *member = NULL;
    json_t *value = NULL;
    json_object_foreach(set, member, value) {
        AUTO_FREE char *subject = memory_format("%s/%s", kind, member);
        add_grant(grants, &(struct binding){name, "", name}, subject);
    }
}

static void put_scc(struct grants *grants, const char *name, json_t *object)
{
    tell(grants, "");
    json_object_del(grants->roles, name);
    remove_binding(grants, name);
    free(map_remove(&grants->levels, name));
    if (!object)
        return;
    struct scc *scc = scc_new(object);
    enum security_level *levels = memory_alloc(2 * sizeof *levels);
    levels[false] = scc_level(scc, false);
    levels[true] = scc_level(scc, true);
    map_add(&grants->levels, name, levels);
    add_listed(grants, name, "User", scc->users);
    add_listed(grants, name, "Group", scc->groups);
    json_object_set_new(grants->roles, name, json_pack("[s]", name));
    scc_free(scc);
}

static void put_account(struct grants *grants, const char *namespace, const char *key, bool exists)
{
    if (exists)
        json_object_set(grants->accounts, key, json_true());
    else
        json_object_del(grants->accounts, key);
    tell(grants, namespace);
}

void grants_put(struct grants *grants, enum grant_source source, const char *key, json_t *object)
{
    AUTO_FREE char *whole = memory_format("%s%s", strchr(key, '/') ? "" : "/", key);
    AUTO_FREE char *namespace = memory_check(strndup(whole, strcspn(whole, "/")));
    if (source == GRANTS_SCCS)
        put_scc(grants, key, object);
    else if (source == GRANTS_ACCOUNTS)
        put_account(grants, namespace, whole, object != NULL);
    else if (source == GRANTS_ROLES || source == GRANTS_CLUSTER_ROLES)
        put_role(grants, namespace, whole, object);
    else
        put_binding(grants, namespace, whole, object);
}

static enum security_level level_of_role(const struct grants *grants, const char *role,
                                         bool range_has_root)
{
    const json_t *usable = json_object_get(grants->roles, role);
    enum security_level level = SECURITY_RESTRICTED;
    const enum security_level *levels = NULL;
    if (json_is_true(usable))
        MAP_EACH(levels, &grants->levels)
            level = MAX(level, levels[range_has_root]);
    for (size_t i = 0; i < json_array_size(usable); i++) {
        const char *name = json_string_value(json_array_get(usable, i));
        levels = name ? map_get(&grants->levels, name) : NULL;
        level = levels ? MAX(level, levels[range_has_root]) : level;
    }
    return level;
}

static bool has_account(const struct grants *grants, const char *namespace, const char *name)
{
    AUTO_FREE char *key = memory_format("%s/%s", namespace, name);
    return json_object_get(grants->accounts, key) != NULL;
}

enum security_level grants_level(const struct grants *grants, const char *namespace,
                                 bool range_has_root)
{
    const char *const lists[] = {namespace, ""};
    enum security_level level = SECURITY_RESTRICTED;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct grant *grant = map_get(&grants->namespaces, lists[i]);
        for (; grant && level < SECURITY_PRIVILEGED; grant = grant->next) {
            if (*grant->account && !has_account(grants, namespace, grant->account))
                continue;
            enum security_level granted = level_of_role(grants, grant->role, range_has_root);
            level = MAX(level, granted);
        }
    }
    return level;
}

struct grants *grants_new(grants_callback *on_change, void *context)
{
    struct grants *grants = memory_alloc(sizeof *grants);
    *grants =
        (struct grants){on_change, context, .accounts = json_object(), .roles = json_object()};
    return grants;
}

void grants_free(void *value)
{
    struct grants *grants = value;
    map_clear(&grants->levels, free);
    map_clear(&grants->bindings, free_binding);
    map_clear(&grants->namespaces, NULL);
    json_decref(grants->accounts);
    json_decref(grants->roles);
    free(grants);
}
