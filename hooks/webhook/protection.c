#include "hooks/webhook/protection.h"

#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/webhook/protection_policy.yaml.h"
#include "hooks/webhook/rules.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>

#define PLUGIN "ValidatingAdmissionPolicy"
#define POLICIES "validatingadmissionpolicies"
#define SELF_REVIEWS "/apis/authentication.k8s.io/v1/selfsubjectreviews"

static const struct {
    const char *subject;
    const char *collection;
} parts[] = {
    {PLUGIN " " REGISTRATION_NAME, REGISTRATION_API "/" POLICIES},
    {PLUGIN "Binding " REGISTRATION_NAME, REGISTRATION_API "/validatingadmissionpolicybindings"},
};

struct protection {
    json_t *objects; /* one for each part */
    json_t *user;    /* ours, as a name and a uid; NULL unless the server has policies */
    bool has_asked;
    bool is_proven;
};

struct protection *protection_new(struct hook *hook)
{
    struct protection *protection = arena_alloc(&hook->arena, sizeof *protection);
    protection->objects = hook_own_json(hook, embedded_parse(protection_policy_yaml));
    return protection;
}

static bool has_policies(const struct task *run, const json_t *discovery)
{
    AUTO_ARENA struct arena arena = {0};
    struct values off =
        plan_items(&arena, run->hook->context->inputs.plan, "disable-admission-plugins");
    size_t index = 0;
    const json_t *resource = NULL;
    json_array_foreach(json_at(discovery, "resources"), index, resource)
        if (text_equal(json_text_at(resource, "name"), POLICIES))
            return !values_find(&off, PLUGIN);
    return false;
}

static bool ask_server(struct task *run, struct protection *protection)
{
    const json_t *discovery = NULL;
    run->subject = parts[0].subject;
    if (protection->has_asked || !task_read(run, REGISTRATION_API, &discovery))
        return protection->has_asked;
    if (!has_policies(run, discovery))
        return protection->has_asked = true;
    json_auto_t *review = json_object();
    const struct api_reply *reply =
        task_request(run, SELF_REVIEWS,
                     (struct api_request){.method = "POST", .path = SELF_REVIEWS, .body = review});
    if (!reply)
        return false;
    if (reply->failure)
        return task_fail(run, "ask who davit is: %s", reply->failure);
    const json_t *user = json_at(reply->object, "status.userInfo");
    protection->user = hook_own_json(
        run->hook, json_pack("[s, s]", json_text_at(user, "username"), json_text_at(user, "uid")));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        informer_wake_on_change(run->hook, parts[i].collection, REGISTRATION_NAME);
    return protection->has_asked = true;
}

static json_t *users_variable(const json_t *policy)
{
    return json_array_get(json_at(policy, "spec.variables"), 0);
}

/* Replicas may be different users, so each adds its own. A list of strings in JSON is one in CEL.
 */
static void list_users(const struct protection *protection, const json_t *stored)
{
    json_auto_t *listed = json_loads(json_text_at(users_variable(stored), "expression"), 0, NULL);
    json_auto_t *users = json_pack("[[s, s]]", OWN_USER, OWN_UID);
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const char *name = NULL;
        const char *uid = NULL;
        json_t *user = json_array_get(listed, i);
        if (json_unpack(user, "[s, s!]", &name, &uid) == 0 && !json_array_has(users, user))
            json_array_append(users, user);
    }
    if (!json_array_has(users, protection->user))
        json_array_append(users, protection->user);
    AUTO_FREE char *text = json_dumps(users, JSON_COMPACT);
    json_object_set_new(users_variable(json_array_get(protection->objects, 0)), "expression",
                        json_string(text));
}

static json_t *want_spec(const json_t *stored, void *wanted)
{
    bool is_same = json_equal(json_at(stored, "spec"), json_at(wanted, "spec"));
    return json_incref(is_same ? (json_t *)stored : wanted);
}

static struct ensure make_spec(size_t part, want_function *want, json_t *object)
{
    return (struct ensure){parts[part].subject, parts[part].collection, REGISTRATION_NAME, want,
                           .context = object};
}

bool protection_ensure(struct task *run, struct protection *protection, bool is_alone)
{
    if (!ask_server(run, protection))
        return false;
    for (size_t i = 0; protection->user && i < COUNT_OF(parts); i++) {
        struct ensure spec = make_spec(i, want_spec, json_array_get(protection->objects, i));
        const json_t *stored = NULL;
        if (!ensure_read(run, &spec, &stored))
            return false;
        if (i == 0)
            list_users(protection, is_alone ? NULL : stored);
        if (!ensure_object(run, &spec))
            return false;
    }
    return true;
}

bool protection_await(struct task *run, struct protection *protection)
{
    json_auto_t *probe = json_pack("{s:{s:s}}", "metadata", "name", REGISTRATION_NAME "-probe");
    run->subject = parts[0].subject;
    protection->is_proven =
        protection->is_proven || !protection->user ||
        ensure_denied(run, PLUGIN, REGISTRATION_API "/validatingwebhookconfigurations?dryRun=All",
                      probe, "only davit may change");
    return protection->is_proven;
}

bool protection_withdraw(struct task *run, struct protection *protection)
{
    protection->is_proven = false;
    for (size_t i = COUNT_OF(parts); protection->user && i-- > 0;) {
        const char *path = arena_format(&run->arena, "%s/" REGISTRATION_NAME, parts[i].collection);
        if (!ensure_write(run, parts[i].subject,
                          (struct api_request){.method = "DELETE", .path = path}))
            return false;
    }
    return true;
}
