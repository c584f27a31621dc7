/* A review's request or spec, an SCC and a namespace's metadata, to the guards' verdict. */
#include "admission/config/admission.h"
#include "admission/plugins/judge.h"
#include "admission/plugins/scc/set.h"
#include "lib/kube/json_patch.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

struct cluster {
    struct scc_set *sccs;
    json_t *namespace;
    json_t *stored;
};

static const json_t *get_namespace(enum freshness freshness, void *context)
{
    (void)freshness;
    const struct cluster *cluster = context;
    return cluster->namespace ? cluster->namespace : json_null();
}

static const struct scc_set *get_sccs(void *cluster)
{
    return ((struct cluster *)cluster)->sccs;
}

static json_t *read_object(const char *path, enum read_need need, void *context)
{
    (void)need;
    (void)path;
    const struct cluster *cluster = context;
    return json_is_object(cluster->stored) ? cluster->stored : json_null();
}

static json_t *get_limit_ranges(enum freshness freshness, void *context)
{
    (void)freshness;
    return json_at(((struct cluster *)context)->namespace, "limitRanges");
}

/* Every guard is on, with a config that gives it work. */
static const struct guard_set *plan_guards(struct arena *arena)
{
    static const char text[] =
        "kind: KubeAPIServerConfig\n"
        "projectConfig: {defaultNodeSelector: tier=app}\n"
        "admission:\n"
        "  enabledPlugins: [SecurityContextConstraint, SCCExecRestrictions, "
        "CSIInlineVolumeSecurity,\n"
        "                   RestrictSubjectBindings]\n"
        "  pluginConfig:\n"
        "    ExternalIPRanger: {configuration: {externalIPNetworkCIDRs: [192.0.2.0/24]}}\n"
        "    RestrictedEndpointsAdmission: {configuration: {restrictedCIDRs: [10.0.0.0/8]}}\n"
        "    RouteHostAssignment: {configuration: {domain: apps.example}}\n"
        "    RunOnceDuration: {configuration: {activeDeadlineSecondsOverride: 60}}\n"
        "    PodNodeConstraints: {configuration: {nodeSelectorLabelBlacklist: [rack]}}\n"
        "    ImagePolicy: {configuration: {executionRules: [{matchRegistries: [a.invalid]}]}}\n"
        "    ClusterResourceOverride:\n"
        "      configuration: {limitCPUToMemoryPercent: 200, cpuRequestToLimitPercent: 10,\n"
        "                      memoryRequestToLimitPercent: 25}\n";
    static const struct capabilities no_binary = {0};
    static const struct texts none = {0};
    int fd = memfd_create("config", 0);
    assert(write(fd, text, strlen(text)) > 0);
    struct texts paths = texts_of(arena, arena_format(arena, "/proc/self/fd/%d", fd));
    struct plan *plan = plan_new(arena, config_load(arena, &paths, &none, &none), &no_binary);
    close(fd);
    admission_plan_guards(plan);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        assert(plan->guards->is_on[id] || guard_has_phase(guard_of(id), GUARD_AUTHORIZE));
    return plan->guards;
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    (void)freshness;
    (void)context;
    return json_at(access->user, "uid") ? ACCESS_ALLOWED : ACCESS_DENIED;
}

static void fuzz(struct arena *arena, const char *const *parts)
{
    json_auto_t *review = json_decode_without_nul(parts[0], strlen(parts[0]));
    json_auto_t *scc = fuzz_json(parts[1]);
    json_auto_t *namespace = fuzz_json(parts[2]);
    struct guard_request request;
    struct error err;
    bool is_for_access = guard_request_read_access(review, &request, &err);
    if (!is_for_access && !guard_request_read(review, &request, &err))
        return;
    struct guard_set guards = *plan_guards(arena);
    guards.is_on[GUARD_SCOPES] = true;
    struct cluster cluster = {scc_set_new(), namespace, request.old_object};
    struct facts facts = {get_namespace, get_sccs,         read_object,
                          may,           get_limit_ranges, .context = &cluster};
    if (json_is_object(scc))
        scc_set_put(cluster.sccs, json_text_at(scc, "metadata.name"), scc);
    for (enum guard_phase phase = 0; phase < GUARD_PHASES; phase++) {
        if (is_for_access != (phase == GUARD_AUTHORIZE))
            continue;
        AUTO_JUDGEMENT struct judgement judgement = {0};
        guards_judge(&guards, phase, &request, &facts, &judgement);
        assert(judgement.verdict == VERDICT_ALLOW || (judgement.code >= 400 && *judgement.message));
        json_auto_t *patch =
            judgement.object ? json_patch_make(request.object, judgement.object) : NULL;
        assert(!patch ||
               json_equal(request.object, judgement.object) == (json_array_size(patch) == 0));
    }
    scc_set_free(cluster.sccs);
}
