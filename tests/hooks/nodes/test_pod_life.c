#include "hooks/nodes/pod_life.h"
#include "hooks/nodes/simulation.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"
#include "tests/support/json_text.h"

#define ONE(fields) "'containers': [{'name': 'c', 'image': 'i', " fields "}]"
#define NEVER "'restartPolicy': 'Never'"
#define OWNER(kind, name)                                                                          \
    "'ownerReferences': [{'apiVersion': 'batch/v1', 'kind': '" kind "', 'name': '" name "'}]"
#define WISH(word) "'annotations': {'davit-simulate': '" word "'}"
#define HOOK(events) "'annotations': {'helm.sh/hook': '" events "'}"
#define VARIABLE(from, rest) ONE("'env': [{'valueFrom': {'" from "KeyRef': {" rest "}}}]")
#define MOUNT(volume)                                                                              \
    ONE("'volumeMounts': [{'name': 'v'}]") ", 'volumes': [{'name': 'v', " volume "}]"
#define NON_ROOT "'securityContext': {'runAsNonRoot': true, 'runAsUser': 0}"
#define GOING "'deletionTimestamp': 'now', 'deletionGracePeriodSeconds': 30"

static const char cluster[] = "{'secrets/s': {'data': {'k': ''}}, 'configmaps/m': {'data': {'k': "
                              "''}, 'binaryData': {'b': ''}},"
                              "'jobs/plain': {}, 'jobs/test': {'metadata': {" HOOK("test") "}}}";

static json_t *make_pod(const char *metadata, const char *spec)
{
    AUTO_FREE char *text = memory_format("{'metadata': {%s}, 'spec': {%s}}",
                                         metadata ? metadata : "", spec ? spec : "");
    json_t *pod = parse_json(text);
    json_auto_t *usual =
        parse_json("{'metadata': {'name': 'p', 'namespace': 'n', 'uid': 'u'}, 'spec': "
                   "{'restartPolicy': 'Always', 'containers': [{'name': 'c', 'image': 'i'}]}}");
    json_object_update_missing(json_at(pod, "metadata"), json_at(usual, "metadata"));
    json_object_update_missing(json_at(pod, "spec"), json_at(usual, "spec"));
    json_auto_t *image = parse_json("{'image': 'i'}");
    static const char *const lists[] = {"spec.initContainers", "spec.containers",
                                        "spec.ephemeralContainers"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < json_array_size(json_at(pod, lists[i])); j++)
            json_object_update_missing(json_array_get(json_at(pod, lists[i]), j), image);
    return pod;
}

/* Finds the facts as the hook does, and writes the status into the pod. */
static struct pod_step advance(struct arena *arena, json_t *pod, const char *objects,
                               const char *now)
{
    json_auto_t *stored = parse_json(objects);
    json_auto_t *known = json_object();
    for (;;) {
        struct pod_facts facts = {arena, pod, .objects = known};
        struct pod_step step = pod_life_next(&facts, &(struct pod_place){"node-ip", now, now});
        if (!facts.wanted) {
            json_object_update(json_open_object(pod, "status"), step.status);
            json_decref(step.status);
            return step;
        }
        const char *name = strstr(facts.wanted, "/n/") + strlen("/n/");
        json_t *object = json_object_get(stored, arena_slice(arena, name, strcspn(name, "?")));
        json_object_set(known, facts.wanted, object ? object : json_null());
    }
}

/* Such as "Pending unready Completed ContainerCreating". */
static const char *summarize(struct arena *arena, const json_t *pod)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    struct texts words = texts_of(arena, json_text_at(pod, "status.phase"));
    texts_add(arena, &words, object_condition_holds(pod, "Ready") ? "ready" : "unready");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index = 0;
        json_t *status = NULL;
        json_array_foreach(json_at(pod, lists[i]), index, status) {
            const json_t *state =
                json_object_iter_value(json_object_iter(json_at(status, "state")));
            texts_add(arena, &words,
                      json_at(state, "reason") ? json_text_at(state, "reason") : "running");
        }
    }
    return texts_join(arena, &words, " ");
}

static const char runs[] = "Running ready running";
static const char succeeds[] = "Succeeded unready Completed";
static const char fails[] = "Failed unready Error";
static const char crashes[] = "Running unready CrashLoopBackOff";
static const char misconfigured[] = "Pending unready CreateContainerConfigError";
static const char unmounted[] = "Pending unready ContainerCreating";
static const struct {
    const char *metadata;
    const char *spec;
    const char *summary;
    const char *obstacle;
} cases[] = {
    {NULL, NULL, runs, NULL},
    {NULL, NEVER, runs, NULL},
    {NULL, "'initContainers': [{'name': 'a'}, {'name': 'b', 'restartPolicy': 'Always'}]",
     "Running ready Completed running running", NULL},
    {NULL, "'readinessGates': [{'conditionType': 'x'}]", "Running unready running", NULL},
    {OWNER("Job", "plain"), NEVER, succeeds, NULL},
    {OWNER("Job", "plain"),
     "'restartPolicy': 'OnFailure', 'initContainers': [{'name': 'b', 'restartPolicy': "
     "'Always'}]",
     "Succeeded unready Completed Completed", NULL},
    {OWNER("TaskRun", "x"), NEVER, succeeds, NULL},
    {HOOK("pre-install"), NEVER, succeeds, NULL},
    {HOOK("test"), NEVER, fails, NULL},
    {HOOK(" Test-Success"), NULL, fails, NULL},
    {HOOK("post-install, test"), NEVER, fails, NULL},
    {OWNER("Job", "test"), "'restartPolicy': 'OnFailure'", fails, NULL},
    {OWNER("Job", "plain") "," WISH("run"), NEVER, runs, NULL},
    {WISH("succeed"), NEVER, succeeds, NULL},
    {WISH("fail"), NEVER, fails, NULL},
    {WISH("fail"), NULL, crashes, NULL},
    {WISH("crash"), NEVER, fails, NULL},
    {WISH("crash"), "'restartPolicy': 'OnFailure'", crashes, NULL},
    {OWNER("Job", "plain") "," WISH("crash"), "'restartPolicy': 'OnFailure'", fails, NULL},
    {NULL, "'ephemeralContainers': [{'name': 'e', " NON_ROOT "}]", runs, "container's"},
    {NULL, "'containers': [{'name': 'c', 'image': 'app:'}]", "Pending unready InvalidImageName",
     "couldn't parse image name \"app:\""},
    {WISH("unready"), NULL, "Running unready running", NULL},
    {WISH("Crash"), NULL, misconfigured, "the annotation davit-simulate must be"},
    {NULL, NON_ROOT, misconfigured,
     "container's runAsUser breaks non-root policy (pod: \"p_n(u)\", container: c)"},
    {NULL, NON_ROOT "," ONE("'securityContext': {'runAsUser': 1}"), runs, NULL},
    {NULL, NON_ROOT "," ONE("'securityContext': {'runAsNonRoot': false}"), runs, NULL},
    {NULL, "'securityContext': {'runAsNonRoot': true}", runs, NULL},
    {NULL, "'initContainers': [{'name': 'a'}, {'name': 'b', " NON_ROOT "}, {'name': 'd'}]",
     "Pending unready Completed CreateContainerConfigError PodInitializing PodInitializing",
     "container's"},
    {NULL, "'containers': [{'name': 'a', " NON_ROOT "}, {'name': 'b'}]",
     "Pending unready CreateContainerConfigError running", "container's"},
    {NULL, VARIABLE("secret", "'name': 's', 'key': 'k'"), runs, NULL},
    {NULL, VARIABLE("secret", "'name': 'x', 'key': 'k'"), misconfigured,
     "secret \"x\" not found; no Job"},
    {NULL, VARIABLE("secret", "'name': 'x', 'key': 'k', 'optional': true"), runs, NULL},
    {NULL, VARIABLE("secret", "'name': 's', 'key': 'x'"), misconfigured,
     "couldn't find key x in Secret n/s"},
    {NULL, VARIABLE("configMap", "'name': 'm', 'key': 'b'"), misconfigured,
     "couldn't find key b in ConfigMap n/m"},
    {NULL, ONE("'envFrom': [{'configMapRef': {'name': 'm'}}]"), runs, NULL},
    {NULL, ONE("'envFrom': [{'configMapRef': {'name': 's'}}]"), misconfigured,
     "configmap \"s\" not found"},
    {NULL, MOUNT("'secret': {'secretName': 's', 'items': [{'key': 'k'}]}"), runs, NULL},
    {NULL, MOUNT("'configMap': {'name': 'm', 'items': [{'key': 'b'}]}"), runs, NULL},
    {NULL, MOUNT("'secret': {'secretName': 'x', 'optional': true}"), runs, NULL},
    {NULL, "'volumes': [{'name': 'unused', 'secret': {'secretName': 'x'}}]", runs, NULL},
    {NULL, MOUNT("'secret': {'secretName': 'x'}"), unmounted,
     "MountVolume.SetUp failed for volume \"v\" : secret \"x\" not found"},
    {OWNER("Job", "plain"), NEVER "," MOUNT("'configMap': {'name': 'm', 'items': [{'key': 'x'}]}"),
     unmounted, "non-existent config key: x"},
    {NULL,
     MOUNT("'projected': {'sources': [{'configMap': {'name': 'm'}}, {'secret': {'name': 'm'}}]}"),
     unmounted, "secret \"m\" not found"},
};

TEST(a_new_pod_takes_its_course_in_one_step_and_then_rests)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        json_auto_t *pod = make_pod(cases[i].metadata, cases[i].spec);
        struct pod_step step = advance(&arena, pod, cluster, "first");
        const char *summary = summarize(&arena, pod);
        const char *obstacle = step.obstacle ? step.obstacle : "";
        if (!text_equal(summary, cases[i].summary) || !step.obstacle != !cases[i].obstacle ||
            (step.obstacle && !strstr(obstacle, cases[i].obstacle)))
            fail_msg("case %zu: %s: %s", i, summary, obstacle);
        if (advance(&arena, pod, cluster, "second").status)
            fail_msg("case %zu is written again", i);
    }
}

TEST(a_pod_starts_when_its_secret_comes_and_runs_on_when_that_goes)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *pod = make_pod(
        NULL, MOUNT("'secret': {'secretName': 's'}") ", 'initContainers': [{'name': 'a', "
                                                     "'envFrom': [{'secretRef': {'name': 's'}}]}]");
    assert_string_equal(advance(&arena, pod, "{}", "first").event_reason, "FailedMount");
    assert_null(json_at(pod, "status.podIP"));
    advance(&arena, pod, cluster, "second");
    assert_string_equal(summarize(&arena, pod), "Running ready Completed running");
    assert_null(advance(&arena, pod, "{}", "third").status);
    assert_string_equal(json_text_at(pod, "status.podIP"), "second");
}

TEST(a_hook_for_tests_and_for_installs_passes_during_an_install)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *pod = make_pod(HOOK("post-install,test"), NEVER);
    advance(&arena, pod, "{'secrets': {'items': [{}]}}", "now");
    assert_string_equal(json_text_at(pod, "status.phase"), "Succeeded");
}

TEST(only_what_a_kubelet_writes_counts_as_taken_over)
{
    static const struct {
        const char *manager;
        const char *fields;
        bool is_left_alone;
    } writers[] = {
        {"test", "'f:phase': {}", true},
        {"test", "'f:containerStatuses': {}", true},
        {"test", "'f:conditions': {'k:{\\\"type\\\":\\\"Ready\\\"}': {}}", true},
        {"test", "'f:conditions': {'k:{\\\"type\\\":\\\"gate\\\"}': {}}", false},
        {"davit", "'f:phase': {}", false},
    };
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        AUTO_ARENA struct arena arena = {0};
        json_auto_t *pod = make_pod(
            arena_format(&arena,
                         "'managedFields': [{'manager': '%s', 'fieldsV1': {'f:status': {%s}}}]",
                         writers[i].manager, writers[i].fields),
            NULL);
        assert_int_equal(!advance(&arena, pod, "{}", "now").status, writers[i].is_left_alone);
    }
}

TEST(a_deleted_pod_goes_and_a_task_that_is_cut_short_has_failed)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *plain = make_pod(GOING, NULL);
    json_auto_t *task = make_pod(GOING ", 'finalizers': ['f']," OWNER("Job", "plain"),
                                 NEVER "," MOUNT("'secret': {'secretName': 'x'}"));
    assert_true(advance(&arena, plain, "{}", "now").is_deletion);
    assert_false(advance(&arena, task, "{}", "now").is_deletion);
    assert_string_equal(summarize(&arena, task), "Failed unready Error");
    assert_true(advance(&arena, task, "{}", "now").is_deletion);
    json_object_set_new(json_at(task, "metadata"), "deletionGracePeriodSeconds", json_integer(0));
    assert_false(advance(&arena, task, "{}", "now").is_deletion);
}

TEST(an_address_is_inside_its_network)
{
    AUTO_ARENA struct arena arena = {0};
    assert_string_equal(simulation_address(&arena, "10.128.0.0/14", 0), "10.128.0.1");
    assert_string_equal(simulation_address(&arena, "10.1.2.77/24", 253), "10.1.2.254");
    assert_string_equal(simulation_address(&arena, "10.1.2.0/24", 254), "10.1.2.1");
    assert_string_equal(simulation_address(&arena, "fd01::/48", 256), "fd01::101");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_pod_takes_its_course_in_one_step_and_then_rests),
        cmocka_unit_test(a_pod_starts_when_its_secret_comes_and_runs_on_when_that_goes),
        cmocka_unit_test(a_hook_for_tests_and_for_installs_passes_during_an_install),
        cmocka_unit_test(only_what_a_kubelet_writes_counts_as_taken_over),
        cmocka_unit_test(a_deleted_pod_goes_and_a_task_that_is_cut_short_has_failed),
        cmocka_unit_test(an_address_is_inside_its_network),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
