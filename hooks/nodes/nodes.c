/* Makes the simulated nodes, once. No controller watches over them, so they need no heartbeat, and
 * a test may change or delete them. */
#include "hooks/common/ensure.h"
#include "hooks/nodes/node.yaml.h"
#include "hooks/nodes/simulation.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

enum {
    ZONES = 3
};

static json_t *make_node(struct task *task)
{
    const struct plan *plan = task->hook->context->inputs.plan;
    int index = simulation_node_index(task->key, plan->nodes);
    json_auto_t *documents = embedded_parse(node_yaml);
    json_auto_t *now = object_time_now(false);
    json_t *node = json_array_get(documents, 0);
    json_t *labels = json_at(node, "metadata.labels");
    json_t *status = json_at(node, "status");
    json_object_set_new(labels, "kubernetes.io/hostname", json_string(task->key));
    json_object_set_new(labels, "topology.kubernetes.io/zone",
                        json_sprintf("simulated-%c", 'a' + index % ZONES));
    json_object_set_new(json_at(status, "nodeInfo"), "kubeletVersion",
                        json_string(capabilities_version(plan->binary)));
    json_object_set_new(status, "addresses",
                        json_pack("[{s:s, s:s}, {s:s, s:s}]", "type", "InternalIP", "address",
                                  simulation_address(&task->arena, NODE_NETWORK, index), "type",
                                  "Hostname", "address", task->key));
    size_t position = 0;
    json_t *condition = NULL;
    json_array_foreach(json_at(status, "conditions"), position, condition)
        json_object_set(condition, "lastTransitionTime", now);
    return json_incref(node);
}

/* Admission gives each new node this taint, for the node controller to take away. */
static json_t *want_node(const json_t *stored, void *task)
{
    if (!stored)
        return make_node(task);
    json_t *node = json_deep_copy(stored);
    json_t *taints = json_at(node, "spec.taints");
    for (size_t i = json_array_size(taints); i-- > 0;)
        if (text_equal(json_text_at(json_array_get(taints, i), "key"),
                       "node.kubernetes.io/not-ready"))
            json_array_remove(taints, i);
    return node;
}

static bool add_node(struct task *task)
{
    struct ensure node = {.subject = task->key,
                          .collection = "/api/v1/nodes",
                          .name = task->key,
                          .want = want_node,
                          .context = task};
    const json_t *stored = NULL;
    return ensure_read(task, &node, &stored) && ensure_object(task, &node) &&
           (stored || task_repeat(task, "it has yet to lose its taint"));
}

static bool reconcile(struct task *run)
{
    struct queue **queue = run->context;
    return hook_await_queue(run, *queue);
}

static void start(struct hook *hook)
{
    static const struct queue_type nodes = {.reconcile = add_node, .parallel = 4};
    struct queue **queue = hook->state;
    *queue = hook_queue(hook, &nodes, NULL);
    for (int i = 0; i < hook->context->inputs.plan->nodes; i++)
        queue_add(*queue, simulation_node_name(&hook->arena, i), 0);
}

const struct hook_type nodes_hook = {
    .name = "davit-nodes",
    .after = AFTER_READY,
    .is_wanted = simulation_is_wanted,
    .state_size = sizeof(struct queue *),
    .start = start,
    .reconcile = reconcile,
};
