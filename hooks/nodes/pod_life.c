#include "hooks/nodes/pod_life.h"

#include "hooks/nodes/pod_course.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define CONFIG_ERROR "CreateContainerConfigError"
#define NO_TEST "this node is simulated and runs no container, so the test cannot pass here"

enum {
    EXIT_BY_SIGTERM = 143
};

struct life {
    struct pod_facts *facts;
    const json_t *pod;
    const char *now;
    const char *started;
    enum pod_course course;
    const char *holding_reason; /* while the next container cannot have its turn, or NULL */
    bool is_initialized;
    bool is_waiting;
    bool are_containers_ready;
    struct pod_step step;
};

/* The scheduler, evictions and readiness gates write only conditions of their own. */
static bool is_taken_over(const json_t *pod)
{
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_at(pod, "metadata.managedFields"), index, entry) {
        const json_t *fields = json_at(entry, "fieldsV1.f:status");
        const json_t *conditions = json_at(fields, "f:conditions");
        if (!text_equal(json_text_at(entry, "manager"), "davit") &&
            (json_at(fields, "f:phase") || json_at(fields, "f:podIP") ||
             json_at(fields, "f:containerStatuses") || json_at(fields, "f:initContainerStatuses") ||
             json_at(conditions, "k:{\"type\":\"Ready\"}") ||
             json_at(conditions, "k:{\"type\":\"ContainersReady\"}")))
            return true;
    }
    return false;
}

static bool ends(enum pod_course course)
{
    return course == COURSE_SUCCEED || course == COURSE_FAIL || course == COURSE_TEST ||
           course == COURSE_KILLED;
}

/* A server ends well when it is told to stop, but a task that is cut short has failed. */
static int exit_code_of(const struct life *life)
{
    if (life->course != COURSE_KILLED)
        return life->course != COURSE_SUCCEED;
    return text_equal(json_text_at(life->pod, "spec.restartPolicy"), "Always") ? 0
                                                                               : EXIT_BY_SIGTERM;
}

static json_t *waiting(const char *reason, const char *message)
{
    return json_pack("{s:{s:s, s:s*}}", "waiting", "reason", reason, "message", message);
}

static json_t *terminated(const struct life *life, int exit_code)
{
    return json_pack("{s:{s:i, s:s, s:s, s:s}}", "terminated", "exitCode", exit_code, "reason",
                     exit_code ? "Error" : "Completed", "startedAt", life->started, "finishedAt",
                     life->started);
}

static void note_obstacle(struct life *life, const char *obstacle, const char *event_reason)
{
    if (life->step.obstacle || !obstacle)
        return;
    life->step.obstacle = obstacle;
    life->step.event_reason = event_reason;
}

/* A container keeps what it started with, whatever becomes of its Secrets. */
static bool has_started(const json_t *status)
{
    return json_at(status, "containerID") != NULL;
}

/* The state of a container that cannot start, or NULL. */
static json_t *hold_back(struct life *life, const json_t *container, const json_t *stored)
{
    const char *reason = CONFIG_ERROR;
    const char *obstacle = NULL;
    if (life->holding_reason)
        return waiting(life->holding_reason, life->step.obstacle);
    if (life->course == COURSE_MISSPELT)
        obstacle =
            "the annotation " COURSE_ANNOTATION " must be run, succeed, fail, crash or unready";
    else if (has_started(stored) || life->course == COURSE_KILLED)
        return NULL;
    else if ((obstacle = pod_obstacle_in_image(life->facts->arena, container)))
        reason = "InvalidImageName";
    else
        obstacle = pod_obstacle_in_container(life->facts, container);
    note_obstacle(life, obstacle, "Failed");
    return obstacle ? waiting(reason, obstacle) : NULL;
}

static json_t *find_state(const struct life *life, const json_t *container, bool is_init)
{
    bool is_sidecar = text_equal(json_text_at(container, "restartPolicy"), "Always");
    if (is_init && (!is_sidecar || ends(life->course)))
        return terminated(life, 0);
    if (ends(life->course))
        return terminated(life, exit_code_of(life));
    if (!is_init && life->course == COURSE_CRASH)
        return waiting("CrashLoopBackOff",
                       "back-off restarting failed container, as " COURSE_ANNOTATION " asks");
    return json_pack("{s:{s:s}}", "running", "startedAt", life->started);
}

static json_t *describe_container(struct life *life, const json_t *container, const json_t *stored,
                                  bool is_init)
{
    const char *name = json_text_at(container, "name");
    json_t *held = hold_back(life, container, stored);
    json_t *state = held ? held : find_state(life, container, is_init);
    bool is_running = json_at(state, "running") != NULL;
    bool is_ready = is_init ? !held : is_running && life->course != COURSE_UNREADY;
    bool is_crashing = !held && json_at(state, "waiting");
    json_int_t restarts = json_integer_value(json_at(stored, "restartCount"));
    life->is_waiting = life->is_waiting || held;
    life->are_containers_ready = life->are_containers_ready && is_ready;
    if (held && is_init)
        life->holding_reason = "PodInitializing";
    return json_pack(
        "{s:s, s:s, s:s, s:o*, s:b, s:b, s:I, s:o, s:o}", "name", name, "image",
        json_text_at(container, "image"), "imageID", "", "containerID",
        held ? NULL
             : json_sprintf("simulated://%s-%s", json_text_at(life->pod, "metadata.uid"), name),
        "ready", is_ready, "started", is_running, "restartCount",
        restarts + (is_crashing && !json_at(stored, "lastState.terminated")), "state", state,
        "lastState", is_crashing ? terminated(life, 1) : json_object());
}

static void add_containers(struct life *life, json_t *status, const char *list, const char *key)
{
    const json_t *containers = json_at(json_at(life->pod, "spec"), list);
    const json_t *stored = json_at(json_at(life->pod, "status"), key);
    json_auto_t *statuses = json_array();
    for (size_t i = 0; i < json_array_size(containers); i++)
        json_array_append_new(statuses, describe_container(life, json_array_get(containers, i),
                                                           json_array_get(stored, i),
                                                           text_after(list, "init") != NULL));
    if (json_array_size(statuses) > 0)
        json_object_set(status, key, statuses);
}

/* It holds unless there is a reason why not. */
static void set_condition(const struct life *life, json_t *conditions, const char *type,
                          const char *reason)
{
    const json_t *stored = object_condition(life->pod, type);
    const char *truth = reason ? "False" : "True";
    const char *since = json_text_at(stored, "lastTransitionTime");
    bool is_same = *since && text_equal(json_text_at(stored, "status"), truth);
    json_t *condition = json_pack("{s:s, s:s, s:s*, s:s}", "type", type, "status", truth, "reason",
                                  reason, "lastTransitionTime", is_same ? since : life->now);
    size_t index = 0;
    while (index < json_array_size(conditions) && json_array_get(conditions, index) != stored)
        index++;
    if (stored)
        json_array_set_new(conditions, index, condition);
    else
        json_array_append_new(conditions, condition);
}

static bool are_gates_open(const json_t *pod)
{
    size_t index = 0;
    const json_t *gate = NULL;
    json_array_foreach(json_at(pod, "spec.readinessGates"), index, gate)
        if (!object_condition_holds(pod, json_text_at(gate, "conditionType")))
            return false;
    return true;
}

static void add_phase_and_conditions(const struct life *life, json_t *status)
{
    const json_t *stored = json_at(life->pod, "status.conditions");
    json_t *conditions = stored ? json_copy((json_t *)stored) : json_array();
    const char *phase = life->is_waiting ? "Pending" : "Running";
    const char *unready = life->are_containers_ready ? NULL : "ContainersNotReady";
    if (!life->is_waiting && ends(life->course)) {
        phase = exit_code_of(life) ? "Failed" : "Succeeded";
        unready = exit_code_of(life) ? "PodFailed" : "PodCompleted";
    }
    set_condition(life, conditions, "PodScheduled", NULL);
    set_condition(life, conditions, "Initialized",
                  life->is_initialized ? NULL : "ContainersNotInitialized");
    set_condition(life, conditions, "ContainersReady", unready);
    set_condition(life, conditions, "Ready",
                  unready || are_gates_open(life->pod) ? unready : "ReadinessGatesNotReady");
    json_object_set_new(status, "conditions", conditions);
    json_object_set_new(status, "phase", json_string(phase));
}

static json_t *make_status(struct life *life, const struct pod_place *place)
{
    const json_t *pod = life->pod;
    const char *address = json_text_at(pod, "status.podIP");
    if (*address == '\0')
        address = json_is_true(json_at(pod, "spec.hostNetwork")) ? place->node_address
                                                                 : place->free_address;
    json_t *status =
        json_pack("{s:s, s:s}", "hostIP", place->node_address, "startTime", life->started);
    if (!json_at(pod, "status.podIP") && life->course != COURSE_KILLED)
        note_obstacle(life, pod_obstacle_in_volumes(life->facts), "FailedMount");
    bool has_inits = json_at(pod, "spec.initContainers") != NULL;
    if (life->step.obstacle)
        life->holding_reason = has_inits ? "PodInitializing" : "ContainerCreating";
    else
        json_object_update_new(
            status, json_pack("{s:s, s:[{s:s}]}", "podIP", address, "podIPs", "ip", address));
    add_containers(life, status, "initContainers", "initContainerStatuses");
    life->is_initialized = !has_inits || !life->holding_reason;
    add_containers(life, status, "containers", "containerStatuses");
    add_phase_and_conditions(life, status);
    add_containers(life, status, "ephemeralContainers", "ephemeralContainerStatuses");
    if (life->course == COURSE_TEST && text_equal(json_text_at(status, "phase"), "Failed")) {
        json_object_update_new(status,
                               json_pack("{s:s, s:s}", "reason", "NotRun", "message", NO_TEST));
        life->step.failing_job = pod_course_find_job(pod);
    }
    return status;
}

/* The server adds empty fields of its own, so the stored status may have more. */
static bool is_within(const json_t *part, const json_t *whole)
{
    const char *key = NULL;
    json_t *member = NULL;
    if (!json_is_object(part) && !json_is_array(part))
        return json_equal(part, whole);
    json_object_foreach((json_t *)part, key, member)
        if (!is_within(member, json_object_get(whole, key)))
            return false;
    for (size_t i = 0; i < json_array_size(part); i++)
        if (!is_within(json_array_get(part, i), json_array_get(whole, i)))
            return false;
    return true;
}

struct pod_step pod_life_next(struct pod_facts *facts, const struct pod_place *place)
{
    const json_t *pod = facts->pod;
    const char *phase = json_text_at(pod, "status.phase");
    const char *started = json_text_at(pod, "status.startTime");
    bool is_over =
        text_equal(phase, "Succeeded") || text_equal(phase, "Failed") || is_taken_over(pod);
    /* Only a pod that a finalizer keeps is there long enough for its last status to be seen. */
    if (json_at(pod, "metadata.deletionTimestamp") &&
        (is_over || !json_at(pod, "metadata.finalizers")))
        return (struct pod_step){
            .is_deletion =
                json_integer_value(json_at(pod, "metadata.deletionGracePeriodSeconds")) > 0};
    if (is_over)
        return (struct pod_step){0};

    struct life life = {facts,
                        pod,
                        place->now,
                        *started ? started : place->now,
                        pod_course_decide(facts),
                        .are_containers_ready = true};
    json_auto_t *status = make_status(&life, place);
    if (!facts->wanted && !is_within(status, json_at(pod, "status")))
        life.step.status = STEAL(status);
    return life.step;
}
