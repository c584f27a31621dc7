/* Gives a test cluster the roles and the priority class that charts expect of OpenShift, and each
 * namespace its service accounts `builder` and `deployer`. */
#include "hooks/common/informer.h"
#include "hooks/common/installer.h"
#include "hooks/common/ownership.h"
#include "hooks/openshift/defaults.yaml.h"
#include "lib/base/embedded.h"

struct state {
    struct installer *objects;
    struct informer *namespaces;
    struct queue *accounts;
};

static bool add_account(struct task *task, const char *name)
{
    struct arena *arena = &task->arena;
    json_auto_t *account = json_pack("{s:{s:s}}", "metadata", "name", name);
    const char *path = arena_format(arena, "/api/v1/namespaces/%s/serviceaccounts", task->key);
    return ensure_write(task, arena_format(arena, "ServiceAccount %s/%s", task->key, name),
                        (struct api_request){.method = "POST", .path = path, .body = account}) !=
           NULL;
}

static bool add_accounts(struct task *task)
{
    return add_account(task, "builder") && add_account(task, "deployer");
}

static void on_namespace(const char *name, json_t *kept, void *context)
{
    const struct state *state = context;
    if (kept)
        queue_add(state->accounts, name, 0);
}

static bool reconcile(struct task *run)
{
    const struct state *state = run->context;
    return installer_await(run, state->objects) && informer_await(run, state->namespaces) &&
           hook_await_queue(run, state->accounts);
}

static void start(struct hook *hook)
{
    static const struct installer_type objects = {.want = ownership_create, .must_create = true};
    static const struct queue_type accounts = {.reconcile = add_accounts, .parallel = 4};
    static const struct collection namespaces = {
        .watch = {.path = "/api/v1/namespaces", .metadata_only = true}, .fields = {"metadata.uid"}};
    struct state *state = hook->state;
    state->objects = installer_new(hook, &objects);
    installer_add(state->objects, hook_own_json(hook, embedded_parse(defaults_yaml)));
    state->accounts = hook_queue(hook, &accounts, state);
    state->namespaces = informer_start(
        hook, &namespaces, (struct subscriber){.on_change = on_namespace, .context = state});
}

const struct hook_type defaults_hook = {
    .name = "openshift.io-defaults",
    .after = AFTER_SERVING,
    .is_wanted = plan_simulates_openshift,
    .adds_kinds = true,
    .state_size = sizeof(struct state),
    .start = start,
    .reconcile = reconcile,
};
