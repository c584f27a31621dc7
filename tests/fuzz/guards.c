/* An admission review's request, an SCC and a namespace's metadata, to the guards' verdict. */
#include "admission/plugins/judge.h"
#include "admission/plugins/scc/set.h"
#include "lib/kube/json_patch.h"
#include "tests/fuzz/fuzz.h"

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

static json_t *read_object(const char *path, void *context)
{
    (void)path;
    const struct cluster *cluster = context;
    return json_is_object(cluster->stored) ? cluster->stored : json_null();
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    (void)freshness;
    (void)context;
    return json_at(access->user, "uid") ? ACCESS_ALLOWED : ACCESS_DENIED;
}

static void fuzz(struct arena *arena, const char *const *parts)
{
    (void)arena;
    json_auto_t *review = json_decode_without_nul(parts[0], strlen(parts[0]));
    json_auto_t *scc = fuzz_json(parts[1]);
    json_auto_t *namespace = fuzz_json(parts[2]);
    struct guard_set guards = {0};
    struct guard_request request;
    struct error err;
    if (!guard_request_read(review, &request, &err))
        return;
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        guards.is_on[id] = true;
    struct cluster cluster = {scc_set_new(), namespace, request.old_object};
    struct facts facts = {get_namespace, get_sccs, read_object, may, &cluster};
    if (json_is_object(scc))
        scc_set_put(cluster.sccs, json_text_at(scc, "metadata.name"), scc);
    for (enum admission_phase phase = 0; phase < ADMISSION_PHASES; phase++) {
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
