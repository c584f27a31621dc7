#include "launcher/admit/unready.h"

#include "hooks/nodes/pod_course.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <string.h>

enum {
    MAX_OWNERS = 4, /* above a pod; references may run in a circle */
    MAX_CAUSE_BYTES = 400,
};

static bool is_kind(const json_t *object, const char *kind)
{
    return text_equal(json_text_at(object, "kind"), kind);
}

static json_int_t number_at(const json_t *object, const char *path)
{
    return json_integer_value(json_at(object, path));
}

/* The router's condition, if that does not admit the Route. */
static const json_t *find_rejection(const json_t *route)
{
    const json_t *ingress = json_array_get(json_at(route, "status.ingress"), 0);
    const json_t *admitted = json_array_get(json_at(ingress, "conditions"), 0);
    return text_equal(json_text_at(admitted, "status"), "False") ? admitted : NULL;
}

static bool is_ready(const json_t *object)
{
    const char *phase = json_text_at(object, "status.phase");
    if (is_kind(object, "Pod"))
        return text_equal(phase, "Succeeded") || object_condition_holds(object, "Ready");
    if (is_kind(object, "PersistentVolumeClaim"))
        return text_equal(phase, "Bound");
    if (is_kind(object, "Route"))
        return !find_rejection(object);
    if (is_kind(object, "Job"))
        return object_condition_holds(object, "Complete") ||
               json_is_true(json_at(object, "spec.suspend"));
    if (is_kind(object, "DaemonSet"))
        return number_at(object, "status.numberReady") >=
               number_at(object, "status.desiredNumberScheduled");
    return is_kind(object, "Event") ||
           (number_at(object, "status.readyReplicas") >= number_at(object, "spec.replicas") &&
            number_at(object, "status.unavailableReplicas") == 0 &&
            !object_condition_holds(object, "ReplicaFailure"));
}

static const char *explain_containers(struct arena *arena, const json_t *statuses)
{
    size_t index = 0;
    const json_t *status = NULL;
    json_array_foreach(statuses, index, status) {
        const json_t *waiting = json_at(status, "state.waiting");
        if (json_at(waiting, "message"))
            return arena_format(arena, "waiting: %s: %s", json_text_at(waiting, "reason"),
                                json_text_at(waiting, "message"));
    }
    return NULL;
}

/* NULL for a pod that is only on its way. */
static const char *explain_pod(struct arena *arena, const json_t *pod)
{
    const json_t *scheduled = object_condition(pod, "PodScheduled");
    const char *reason = json_text_at(object_condition(pod, "Ready"), "reason");
    const char *cause = explain_containers(arena, json_at(pod, "status.initContainerStatuses"));
    cause = cause ? cause : explain_containers(arena, json_at(pod, "status.containerStatuses"));
    if (cause)
        return cause;
    if (text_equal(json_text_at(scheduled, "status"), "False"))
        return arena_format(arena, "unschedulable: %s", json_text_at(scheduled, "message"));
    if (json_at(pod, "status.message"))
        return arena_format(arena, "failed: %s", json_text_at(pod, "status.message"));
    if (text_equal(reason, "ReadinessGatesNotReady"))
        return "waiting for a readiness gate";
    return *reason && json_at(pod, "metadata.annotations." COURSE_ANNOTATION)
               ? "as " COURSE_ANNOTATION " asks"
               : NULL;
}

static const char *explain_event(struct arena *arena, const json_t *event)
{
    const char *message = json_text_at(event, "message");
    if (text_equal(json_text_at(event, "reason"), "FailedCreate"))
        return arena_format(arena, "refused: %s", message);
    bool is_claims = is_kind(json_at(event, "involvedObject"), "PersistentVolumeClaim");
    return is_claims ? arena_format(arena, "unbound: %s", message) : NULL;
}

static const char *explain(struct arena *arena, const json_t *object)
{
    if (is_kind(object, "Event"))
        return explain_event(arena, object);
    if (is_kind(object, "Pod"))
        return is_ready(object) ? NULL : explain_pod(arena, object);
    const json_t *rejection = find_rejection(object);
    if (rejection)
        return arena_format(arena, "rejected: %s: %s", json_text_at(rejection, "reason"),
                            json_text_at(rejection, "message"));
    return object_condition_holds(object, "Failed")
               ? arena_format(arena, "failed: %s",
                              json_text_at(object_condition(object, "Failed"), "message"))
               : NULL;
}

/* A pod is unschedulable for a moment while its claim binds. */
static bool is_stuck(const char *cause)
{
    return text_after(cause, "waiting: ") || text_after(cause, "rejected: ") ||
           (text_after(cause, "unschedulable: ") && !strstr(cause, "unbound immediate"));
}

/* The outermost owner that is among the objects. */
static const json_t *find_root(const json_t *by_uid, const json_t *object)
{
    bool stands_alone = is_kind(object, "PersistentVolumeClaim") || is_kind(object, "Route");
    for (int i = 0; i < MAX_OWNERS && !stands_alone; i++) {
        const json_t *reference = json_array_get(json_at(object, "metadata.ownerReferences"), 0);
        const json_t *owner = json_object_get(by_uid, json_text_at(reference, "uid"));
        object = owner ? owner : object;
    }
    return object;
}

/* A new object with the cause for each root's uid. A pod knows better than an event of the past. */
static json_t *find_causes(struct arena *arena, const json_t *objects, const json_t *by_uid)
{
    json_t *causes = json_object();
    json_auto_t *from_events = json_object();
    size_t index = 0;
    const json_t *object = NULL;
    json_array_foreach(objects, index, object) {
        bool is_event = is_kind(object, "Event");
        const json_t *subject =
            is_event ? json_object_get(by_uid, json_text_at(object, "involvedObject.uid")) : object;
        const char *cause = explain(arena, object);
        if (cause && subject)
            json_object_set_new(is_event ? from_events : causes,
                                json_text_at(find_root(by_uid, subject), "metadata.uid"),
                                json_printable(cause));
    }
    json_object_update_missing(causes, from_events);
    return causes;
}

struct texts unready_list(struct arena *arena, const json_t *objects, bool only_stuck)
{
    json_auto_t *by_uid = json_object();
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(objects, index, object)
        json_object_set(by_uid, json_text_at(object, "metadata.uid"), object);
    json_auto_t *causes = find_causes(arena, objects, by_uid);
    struct texts lines = {0};
    json_array_foreach(objects, index, object) {
        const char *cause =
            json_string_value(json_object_get(causes, json_text_at(object, "metadata.uid")));
        if (is_ready(object) || find_root(by_uid, object) != object ||
            json_at(object, "metadata.deletionTimestamp") || (only_stuck && !is_stuck(cause)))
            continue;
        cause = cause ? cause : "waiting for its controller";
        texts_add(arena, &lines,
                  arena_format(arena, "%s %s in namespace %s is not ready: %.*s%s",
                               json_text_at(object, "kind"), json_text_at(object, "metadata.name"),
                               json_text_at(object, "metadata.namespace"), MAX_CAUSE_BYTES, cause,
                               strlen(cause) > MAX_CAUSE_BYTES ? "..." : ""));
    }
    return lines;
}
