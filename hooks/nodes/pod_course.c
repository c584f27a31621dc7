#include "hooks/nodes/pod_course.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/texts.h"
#include "lib/kube/object.h"

/* Helm keeps each release in a Secret, whose label says what it is doing. */
#define CHANGING_RELEASES                                                                          \
    "secrets?limit=1&labelSelector=owner%3Dhelm,status+in+(pending-install,pending-upgrade,"       \
    "pending-rollback,uninstalling)"

const char *pod_course_find_job(const json_t *pod)
{
    size_t index = 0;
    const json_t *owner = NULL;
    json_array_foreach(json_at(pod, "metadata.ownerReferences"), index, owner)
        if (text_equal(json_text_at(owner, "apiVersion"), "batch/v1") &&
            text_equal(json_text_at(owner, "kind"), "Job"))
            return json_text_at(owner, "name");
    return NULL;
}

/* A hook may be for tests and for other events too. Then it is a test unless a release changes. */
static bool is_test(struct pod_facts *facts, const char *hook)
{
    struct texts events =
        texts_split(facts->arena, hook ? text_lower(facts->arena, hook) : "", ", ");
    size_t tests = 0;
    FOR_EACH(event, &events)
        tests += text_equal(*event, "test") || text_equal(*event, "test-success");
    if (tests == 0 || tests == events.count)
        return tests > 0;
    return json_array_size(json_at(pod_facts_read(facts, "/api/v1", CHANGING_RELEASES), "items")) ==
           0;
}

static enum pod_course find_wish(struct pod_facts *facts)
{
    static const char *const names[] = {[COURSE_RUN] = "run",
                                        [COURSE_SUCCEED] = "succeed",
                                        [COURSE_FAIL] = "fail",
                                        [COURSE_CRASH] = "crash",
                                        [COURSE_UNREADY] = "unready"};
    const json_t *pod = facts->pod;
    const char *wish = object_annotation(pod, COURSE_ANNOTATION);
    if (wish) {
        enum pod_course course = 0;
        while (course < COURSE_MISSPELT && !text_equal(names[course], wish))
            course++;
        return course;
    }
    const char *job = pod_course_find_job(pod);
    const json_t *hooked =
        job ? pod_facts_read(facts, "/apis/batch/v1", arena_format(facts->arena, "jobs/%s", job))
            : pod;
    const char *hook = object_annotation(hooked, "helm.sh/hook");
    bool is_owned = json_array_size(json_at(pod, "metadata.ownerReferences")) > 0;
    if ((job || !is_owned) && is_test(facts, hook))
        return COURSE_TEST;
    bool may_end = !text_equal(json_text_at(pod, "spec.restartPolicy"), "Always");
    return may_end && (hook || is_owned) ? COURSE_SUCCEED : COURSE_RUN;
}

enum pod_course pod_course_decide(struct pod_facts *facts)
{
    if (json_at(facts->pod, "metadata.deletionTimestamp"))
        return COURSE_KILLED;
    enum pod_course wish = find_wish(facts);
    const char *policy = json_text_at(facts->pod, "spec.restartPolicy");
    /* A container that ends is started again, unless the pod says otherwise. */
    if (text_equal(policy, "Always") && (wish == COURSE_FAIL || wish == COURSE_SUCCEED))
        return COURSE_CRASH;
    /* A Job would give up on a pod that crashes, but here its count of restarts never grows. */
    bool is_restarted = !text_equal(policy, "Never") && !pod_course_find_job(facts->pod);
    return !is_restarted && wish == COURSE_CRASH ? COURSE_FAIL : wish;
}
