/* Stands in for the kubelets of the simulated nodes. It keeps no pod, but reads one again when
 * there is something to do. */
#include "hooks/common/ensure.h"
#include "hooks/common/informer.h"
#include "hooks/nodes/pod_life.h"
#include "hooks/nodes/simulation.h"
#include "hooks/openshift/description.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* A pod that waits is looked at again after a tenth of its wait so far, within these. */
    MIN_RECHECK_MS = 100,
    MAX_RECHECK_MS = 5000,
};

struct kubelet {
    int nodes;
    const char *pod_network;
    struct queue *pods;
    json_t *seen; /* when each pod got its first status, by key */
};

static struct pod_step find_step(const struct kubelet *kubelet, struct pod_facts *facts)
{
    int node = simulation_node_index(json_text_at(facts->pod, "spec.nodeName"), kubelet->nodes);
    if (node < 0)
        return (struct pod_step){0};
    struct date now = clock_date(time(NULL));
    struct pod_place place = {
        simulation_address(facts->arena, NODE_NETWORK, node),
        simulation_address(facts->arena, kubelet->pod_network, object_version(facts->pod)),
        now.text};
    return pod_life_next(facts, &place);
}

static void on_pod(const char *key, json_t *pod, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct kubelet *kubelet = context;
    struct pod_facts facts = {&arena, .pod = pod};
    struct pod_step step = find_step(kubelet, &facts);
    if (!pod)
        json_object_del(kubelet->seen, key);
    if (facts.wanted || step.status || step.is_deletion)
        queue_hasten(kubelet->pods, key, 0);
    json_decref(step.status);
}

/* Its name follows from its text, so an obstacle is reported once. */
static bool report(struct task *task, const json_t *pod, const struct pod_step *step)
{
    struct arena *arena = &task->arena;
    const char *namespace = json_text_at(pod, "metadata.namespace");
    const char *uid = json_text_at(pod, "metadata.uid");
    json_t *involved =
        json_pack("{s:s, s:s, s:s, s:s, s:s}", "apiVersion", "v1", "kind", "Pod", "namespace",
                  namespace, "name", json_text_at(pod, "metadata.name"), "uid", uid);
    const char *prefix = text_equal(step->event_reason, "Failed") ? "Error: " : "";
    json_auto_t *event = object_new_event(
        arena_format(arena, "%s.%" PRIx64, uid, text_hash(step->obstacle)), involved, "Warning",
        step->event_reason, arena_format(arena, "%s%s", prefix, step->obstacle));
    const char *path = arena_format(arena, "/api/v1/namespaces/%s/events", namespace);
    return task_request(task, "event",
                        (struct api_request){.method = "POST", .path = path, .body = event}) !=
           NULL;
}

/* Or the Job would try the test again and again, for longer than Helm waits. */
static bool stop_retries(struct task *task, const json_t *pod, const char *job)
{
    json_auto_t *patch = json_pack("{s:{s:i}}", "spec", "backoffLimit", 0);
    const char *path = arena_format(&task->arena, "/apis/batch/v1/namespaces/%s/jobs/%s",
                                    json_text_at(pod, "metadata.namespace"), job);
    return task_request(task, "job",
                        (struct api_request){.method = "PATCH",
                                             .path = path,
                                             .content_type = API_MERGE_PATCH,
                                             .body = patch}) != NULL;
}

/* Counts the pod, once, and returns how long ago that was. */
static int64_t note_pod(const struct task *task)
{
    json_t *seen = ((const struct kubelet *)task->context)->seen;
    if (!json_object_get(seen, task->key)) {
        json_object_set_new(seen, task->key, json_integer(clock_now_ms()));
        task->hook->context->simulated_pods++;
    }
    return clock_now_ms() - json_integer_value(json_object_get(seen, task->key));
}

static bool take_step(struct task *task, const char *path, const json_t *pod,
                      const struct pod_step *step)
{
    const char *subject = arena_format(&task->arena, "Pod %s", task->key);
    if (step->is_deletion) {
        json_auto_t *options = json_pack("{s:i, s:{s:O}}", "gracePeriodSeconds", 0, "preconditions",
                                         "uid", json_at(pod, "metadata.uid"));
        return ensure_last_write(
            task, subject, (struct api_request){.method = "DELETE", .path = path, .body = options});
    }
    int64_t age_ms = step->status || step->obstacle ? note_pod(task) : 0;
    if (step->obstacle)
        task_again(task, MAX(MIN_RECHECK_MS, MIN(age_ms / 10, MAX_RECHECK_MS)));
    if (!step->status)
        return ensure_needless(task, subject);
    if ((step->obstacle && !report(task, pod, step)) ||
        (step->failing_job && !stop_retries(task, pod, step->failing_job)))
        return false;
    return ensure_status(task, subject, path, pod, step->status);
}

static bool advance(struct task *task)
{
    json_auto_t *objects = json_object();
    struct pod_facts facts = {&task->arena, .objects = objects};
    const char *path = api_path_of_key(&task->arena, "pods", task->key);
    if (!task_read(task, path, &facts.pod))
        return false;
    struct pod_step step = find_step(task->context, &facts);
    while (facts.wanted) {
        const json_t *object = NULL;
        if (!task_read(task, facts.wanted, &object))
            return false;
        json_object_set(objects, STEAL(facts.wanted), object ? (json_t *)object : json_null());
        step = find_step(task->context, &facts);
    }
    bool is_done = take_step(task, path, facts.pod, &step);
    json_decref(step.status);
    return is_done;
}

static void start(struct hook *hook)
{
    /* The scheduler binds many pods at once, and with few tasks they would get ready much later. */
    static const struct queue_type pods = {.reconcile = advance, .parallel = 64};
    static const struct collection all_pods = {.watch = {.path = "/api/v1/pods"}};
    const struct plan *plan = hook->context->inputs.plan;
    struct kubelet *kubelet = hook->state;
    *kubelet = (struct kubelet){
        plan->nodes, description_read(&hook->arena, plan).pod_networks.items[0],
        hook_background_queue(hook, &pods, kubelet), hook_own_json(hook, json_object())};
    informer_start(hook, &all_pods, (struct subscriber){.on_change = on_pod, .context = kubelet});
}

const struct hook_type kubelet_hook = {
    .name = "davit-kubelet",
    .after = AFTER_READY,
    .is_wanted = simulation_is_wanted,
    .state_size = sizeof(struct kubelet),
    .start = start,
};
