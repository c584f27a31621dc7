/* Random pods, against random SCCs beside the standard ones. */
#include "admission/plugins/judge.h"
#include "admission/plugins/scc/set.h"
#include "admission/plugins/scc/standard.h"
#include "lib/base/json.h"
#include "lib/kube/json_patch.h"
#include "tests/support/unit.h"

enum {
    CLUSTERS = 60,
    PODS = 40,
};

/* Each row is a choice of members for one object, with quotes for double quotes. */
static const char *const scc_choices[][4] = {
    {"'priority':5", "'priority':20"},
    {"'allowPrivilegedContainer':true", "'allowPrivilegeEscalation':false",
     "'defaultAllowPrivilegeEscalation':false", "'readOnlyRootFilesystem':true"},
    {"'runAsUser':{'type':'MustRunAsRange'}", "'runAsUser':{'type':'MustRunAs','uid':0}",
     "'runAsUser':{'type':'MustRunAsNonRoot'}", "'runAsUser':{'type':'MustRunAs','uid':1001}"},
    {"'seLinuxContext':{'type':'MustRunAs'}",
     "'seLinuxContext':{'type':'MustRunAs','seLinuxOptions':{'type':'t'}}"},
    {"'fsGroup':{'type':'MustRunAs'}", "'supplementalGroups':{'type':'MustRunAs'}",
     "'fsGroup':{'type':'MustRunAs','ranges':[{'min':0,'max':1001}]}"},
    {"'defaultAddCapabilities':['KILL','CAP_SYS_ADMIN']", "'allowedCapabilities':['KILL','CHOWN']"},
    {"'requiredDropCapabilities':['ALL']", "'requiredDropCapabilities':['MKNOD','AUDIT']"},
    {"'seccompProfiles':['*']", "'seccompProfiles':['docker/default']",
     "'seccompProfiles':['localhost/a','unconfined']", "'seccompProfiles':['*','odd']"},
};
static const char *const context_choices[][4] = {
    {"'runAsUser':0", "'runAsUser':1001"},
    {"'runAsNonRoot':true", "'runAsNonRoot':false"},
    {"'seLinuxOptions':{'level':'s0:c0,c1'}", "'seLinuxOptions':{}"},
    {"'seccompProfile':{'type':'RuntimeDefault'}", "'seccompProfile':{'type':'Unconfined'}"},
    {"'fsGroup':1000", "'supplementalGroups':[1001]", "'privileged':true"},
    {"'capabilities':{'add':['KILL','KILL']}", "'capabilities':{'drop':['KILL','ALL']}",
     "'allowPrivilegeEscalation':true"},
};
static const char *const annotation_choices[][4] = {
    {"'seccomp.security.alpha.kubernetes.io/pod':'docker/default'",
     "'seccomp.security.alpha.kubernetes.io/pod':''"},
    {"'container.seccomp.security.alpha.kubernetes.io/a':'localhost/a'"},
    {"'openshift.io/scc':'privileged'", "'openshift.io/required-scc':'s1'"},
};

/* Takes one choice from about one row in `odds`. */
static json_t *pick(const char *const (*rows)[4], size_t count, uint32_t odds, uint32_t *seed)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        const char *member = rows[i][next_random(seed) % 4];
        if (!member || next_random(seed) % odds != 0)
            continue;
        AUTO_FREE char *text = memory_format("{%s}", member);
        for (char *quote = text; (quote = strchr(quote, '\''));)
            *quote = '"';
        assert_int_equal(json_object_update_new(object, json_loads(text, 0, NULL)), 0);
    }
    return object;
}

#define PICK(rows, odds, seed) pick(rows, COUNT_OF(rows), odds, seed)

struct cluster {
    struct scc_set *sccs;
    json_t *namespace;
    uint64_t grants;
};

static const json_t *get_namespace(enum freshness freshness, void *cluster)
{
    (void)freshness;
    return ((struct cluster *)cluster)->namespace;
}

static const struct scc_set *get_sccs(void *cluster)
{
    return ((struct cluster *)cluster)->sccs;
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *cluster)
{
    (void)freshness;
    size_t bit = (strlen(access->name) + (size_t)access->name[1]) % 32;
    return ((struct cluster *)cluster)->grants >> bit & 1 ? ACCESS_ALLOWED : ACCESS_DENIED;
}

static struct cluster make_cluster(uint32_t *seed)
{
    struct cluster cluster = {scc_set_new(),
                              json_pack("{s:{s:s, s:s}}", "annotations", UID_RANGE_ANNOTATION,
                                        "1000/10", MCS_ANNOTATION, "s0:c1,c0"),
                              next_random(seed)};
    json_auto_t *all = scc_make_standard(SCC_NEWEST_RELEASE);
    for (int i = 0; i < 6; i++) {
        json_t *scc =
            json_pack("{s:{s:o}, s:{s:s}, s:{s:s}}", "metadata", "name", json_sprintf("s%d", i),
                      "runAsUser", "type", "RunAsAny", "seLinuxContext", "type", "RunAsAny");
        json_object_update_new(scc, PICK(scc_choices, 1, seed));
        json_array_append_new(all, scc);
    }
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *scc = json_array_get(all, i);
        assert_null(scc_set_put(cluster.sccs, json_text_at(scc, "metadata.name"), scc)->problem);
    }
    return cluster;
}

static json_t *make_pod(uint32_t *seed)
{
    json_t *annotations = PICK(annotation_choices, 3, seed);
    json_t *contexts[3];
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        contexts[i] = PICK(context_choices, 4, seed);
    return json_pack("{s:{s:o}, s:{s:o, s:[{s:s, s:o}], s:[{s:s, s:o}, {s:s}]}}", "metadata",
                     "annotations", annotations, "spec", "securityContext", contexts[0],
                     "initContainers", "name", "a", "securityContext", contexts[1], "containers",
                     "name", "b", "securityContext", contexts[2], "name", "c");
}

static void judge(struct cluster *cluster, enum guard_phase phase, json_t *pod,
                  struct judgement *judgement)
{
    static const struct guard_set guards = {.is_on[GUARD_SCC] = true};
    json_auto_t *user = json_pack("{s:s}", "username", "dev");
    struct guard_request request = {OPERATION_CREATE, "", "pods", "", "n", "p", user, pod, NULL};
    guards_judge(&guards, phase, &request,
                 &(struct facts){get_namespace, get_sccs, NULL, may, .context = cluster},
                 judgement);
}

TEST(whatever_the_mutation_admits_the_validation_accepts_unchanged)
{
    uint32_t seed = 14;
    int admitted = 0;
    for (int i = 0; i < CLUSTERS; i++) {
        struct cluster cluster = make_cluster(&seed);
        for (int j = 0; j < PODS; j++) {
            json_auto_t *pod = make_pod(&seed);
            json_auto_t *original = json_deep_copy(pod);
            AUTO_JUDGEMENT struct judgement mutation = {0};
            AUTO_JUDGEMENT struct judgement validation = {0};
            judge(&cluster, GUARD_MUTATE, pod, &mutation);
            assert_true(json_equal(pod, original));
            if (mutation.verdict != VERDICT_ALLOW) {
                judge(&cluster, GUARD_VALIDATE, pod, &validation);
                assert_int_equal(validation.verdict, VERDICT_DENY);
                continue;
            }
            admitted++;
            json_auto_t *mutated = json_deep_copy(mutation.object);
            judge(&cluster, GUARD_VALIDATE, mutation.object, &validation);
            if (validation.verdict != VERDICT_ALLOW)
                fail_msg("%s\n%s", json_dumps(mutated, 0), validation.message);
            assert_true(json_equal(mutation.object, mutated));
            assert_true(
                json_equal(json_at(validation.audit, "scc"), json_at(mutation.audit, "scc")));
        }
        scc_set_free(cluster.sccs);
        json_decref(cluster.namespace);
    }
    assert_in_range(admitted, CLUSTERS * PODS / 4, CLUSTERS * PODS * 19 / 20);
}

TEST(a_patch_touches_only_what_differs)
{
    json_auto_t *before =
        json_loads("{\"a/~\":1,\"b\":[{\"c\":1,\"d\":2}],\"e\":[1],\"f\":0}", 0, NULL);
    json_auto_t *after =
        json_loads("{\"b\":[{\"c\":1,\"d\":3}],\"e\":[1,2],\"f\":0,\"g\":null}", 0, NULL);
    json_auto_t *patch = json_patch_make(before, after);
    AUTO_FREE char *text = json_dumps(patch, JSON_COMPACT);
    assert_string_equal(text, "[{\"op\":\"remove\",\"path\":\"/a~1~0\"},"
                              "{\"op\":\"replace\",\"path\":\"/b/0/d\",\"value\":3},"
                              "{\"op\":\"replace\",\"path\":\"/e\",\"value\":[1,2]},"
                              "{\"op\":\"add\",\"path\":\"/g\",\"value\":null}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_the_mutation_admits_the_validation_accepts_unchanged),
        cmocka_unit_test(a_patch_touches_only_what_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
