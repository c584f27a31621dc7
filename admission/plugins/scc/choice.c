#include "admission/plugins/scc/choice.h"

#include "admission/plugins/scc/refusal.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/kube/object.h"

#include <string.h>

#define SUBJECT_TYPE_ANNOTATION "security.openshift.io/validated-scc-subject-type"

enum {
    MAX_NAME_BYTES = 253,
    MAX_OPEN_QUESTIONS = 8,
    CONTAINER_COST = 10, /* to fit one, where an item of a list costs 1 */
    MAX_COST = 200000,
};

struct search {
    struct guard_call *call;
    const struct scc_choice *choice;
    struct scc_list candidates;
    struct scc_pod pod;
    struct scc_users users;
    bool is_required;
    bool *is_ruled_out; /* for each candidate */
};

static enum verdict refuse(const struct search *search, const char *reason)
{
    guard_audit(search->call, "scc-reason", "no SCC that may be used fits the pod");
    return guard_forbid(search->call, "%s%s", search->choice->preface, reason);
}

/* The cache may be a moment behind whoever made it. */
static enum verdict miss_required(const struct search *search, const char *name)
{
    struct guard_call *call = search->call;
    const char *path =
        arena_format(call->arena, SCC_COLLECTION "/%s", api_escape(call->arena, name));
    const json_t *stored =
        strlen(name) > MAX_NAME_BYTES ? json_null() : guard_read(call, "%s", path);
    enum verdict verdict =
        refuse(search, arena_format(call->arena,
                                    "failed to retrieve the required SCC \"%.300s\": " SCC_PLURAL
                                    "." SCC_GROUP " \"%.300s\" not found",
                                    name, name));
    return !stored || text_equal(json_text_at(stored, "metadata.name"), name) ? VERDICT_WAIT
                                                                              : verdict;
}

static struct scc_list list_candidates(struct arena *arena, const struct scc_set *sccs,
                                       const char *first_name, bool only_first)
{
    const struct scc *first = first_name ? scc_set_get(sccs, first_name) : NULL;
    struct scc_list all = scc_set_list(sccs);
    struct scc_list candidates = {0};
    if (!first)
        return only_first ? candidates : all;
    LIST_APPEND(arena, &candidates, first);
    for (size_t i = 0; i < all.count && !only_first; i++)
        if (all.items[i] != first)
            LIST_APPEND(arena, &candidates, all.items[i]);
    return candidates;
}

static bool is_fitting(const struct fit *fit, enum scc_scope scope)
{
    if (fit_has_violations(fit))
        return false;
    if (scope == CHANGE_EPHEMERAL_CONTAINERS)
        return !fit_changes_lasting_parts(fit);
    return scope == CHANGE_ANYTHING || !fit_changes_anything(fit);
}

static enum verdict admit(const struct search *search, const struct fit *fit, enum scc_user user)
{
    struct guard_call *call = search->call;
    bool is_accounts = user == SCC_USER_SERVICE_ACCOUNT;
    /* To go on to the next SCC would confine the pod less than was meant. */
    if (fit->problem)
        return refuse(search, arena_format(call->arena, "SCC %s cannot be applied: %s",
                                           fit->scc->name, fit->problem));
    guard_audit(call, "scc", fit->scc->name);
    guard_audit(call, "scc-reason",
                arena_format(call->arena, "%s, and the %s may use it",
                             search->is_required ? "the pod requires it" : "it is the first to fit",
                             is_accounts ? "pod's service account" : "requester"));
    if (search->choice->applies) {
        fit_apply(fit);
        pod_annotate(search->pod.object, SCC_ANNOTATION, fit->scc->name);
        pod_annotate(search->pod.object, SUBJECT_TYPE_ANNOTATION,
                     is_accounts ? "serviceaccount" : "user");
    }
    return VERDICT_ALLOW;
}

static enum verdict await_users(const struct search *search)
{
    return guard_wait(search->call, "who may use which SCC could not be found out in time");
}

/* Returns whether that settles it. An access review costs far more than a fit, so only an SCC that
 * fits is asked about. The search goes on past an open question, so that several are asked at once.
 */
static bool try_each(const struct search *search, enum freshness freshness, enum verdict *verdict)
{
    size_t open_questions = 0;
    for (size_t i = 0; i < search->candidates.count && open_questions < MAX_OPEN_QUESTIONS; i++) {
        const struct scc *scc = search->candidates.items[i];
        if (scc->problem || search->is_ruled_out[i] ||
            (freshness == FACT_CACHED &&
             scc_find_user(scc, &search->users, FACT_IF_KNOWN) == SCC_USER_NOBODY))
            continue;
        AUTO_FIT struct fit fit = {.scc = scc, .pod = &search->pod, .is_brief = true};
        fit_compute(&fit);
        search->is_ruled_out[i] = !is_fitting(&fit, search->choice->scope);
        if (search->is_ruled_out[i])
            continue;
        enum scc_user user = scc_find_user(scc, &search->users, freshness);
        open_questions += user == SCC_USER_UNKNOWN;
        if (user == SCC_USER_UNKNOWN || user == SCC_USER_NOBODY)
            continue;
        if (open_questions > 0)
            break;
        *verdict = admit(search, &fit, user);
        return true;
    }
    if (open_questions > 0)
        *verdict = await_users(search);
    return open_questions > 0;
}

static size_t estimate_cost(const struct scc_pod *pod)
{
    static const char *const lists[] = {"spec.volumes", "spec.securityContext.sysctls",
                                        "spec.securityContext.supplementalGroups"};
    static const char *const container_lists[] = {"ports", "securityContext.capabilities.add",
                                                  "securityContext.capabilities.drop"};
    size_t cost = CONTAINER_COST * pod->containers.count;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        cost += json_array_size(json_at(pod->object, lists[i]));
    FOR_EACH(container, &pod->containers)
        for (size_t i = 0; i < COUNT_OF(container_lists); i++)
            cost += json_array_size(json_at(container->object, container_lists[i]));
    return cost;
}

/* For a huge pod it is the fit that costs more, so that is tried only with the SCCs that may be
 * used. */
static bool rule_out_unusable(const struct search *search)
{
    bool is_complete = true;
    for (size_t i = 0; i < search->candidates.count; i++) {
        enum scc_user user = scc_find_user(search->candidates.items[i], &search->users, FACT_FRESH);
        search->is_ruled_out[i] = user == SCC_USER_NOBODY;
        is_complete = is_complete && user != SCC_USER_UNKNOWN;
    }
    return is_complete;
}

static enum verdict search_candidates(struct search *search)
{
    struct guard_call *call = search->call;
    enum verdict verdict = VERDICT_DENY;
    const char *reason = NULL;
    search->is_ruled_out = arena_alloc(call->arena, search->candidates.count + 1);
    if (estimate_cost(&search->pod) * search->candidates.count > MAX_COST &&
        !rule_out_unusable(search))
        return await_users(search);
    if (try_each(search, FACT_CACHED, &verdict))
        return verdict;
    /* A refusal will need it, and so it is read beside the fresh questions. */
    (void)call->facts->namespace(FACT_FRESH, call->facts->context);
    if (try_each(search, FACT_FRESH, &verdict))
        return verdict;
    bool is_complete =
        scc_word_refusal(call->arena, &search->candidates, &search->pod, &search->users, &reason);
    verdict = refuse(search, reason);
    return is_complete ? verdict : VERDICT_WAIT;
}

enum verdict scc_choose(struct guard_call *call, const struct scc_choice *choice)
{
    const struct facts *facts = call->facts;
    const char *name = call->request->namespace;
    const struct scc_set *sccs = facts->sccs(facts->context);
    const json_t *namespace = facts->namespace(FACT_CACHED, facts->context);
    if (!sccs || !namespace)
        return guard_wait(call, SCC_PLURAL "." SCC_GROUP " cache is not synchronized");

    const char *required = object_annotation(choice->pod, REQUIRED_SCC_ANNOTATION);
    bool is_required = text_is_set(required);
    json_auto_t *service_account = scc_make_service_account(name, choice->pod);
    struct search search = {
        .call = call,
        .choice = choice,
        .candidates =
            list_candidates(call->arena, sccs, is_required ? required : choice->first, is_required),
        .pod = {choice->pod, pod_list_containers(call->arena, choice->pod),
                namespace_ranges_read(call->arena, name, json_at(namespace, "annotations"))},
        .users = {facts, service_account, call->request->user},
        .is_required = is_required,
    };
    if (is_required && search.candidates.count == 0)
        return miss_required(&search, required);
    if (search.pod.ranges.missing)
        return guard_wait(call,
                          "error fetching namespace \"%s\": unable to find annotation %s; see why "
                          "in `davit status`",
                          name, search.pod.ranges.missing);
    return search_candidates(&search);
}

bool scc_ignores_pod(const json_t *pod)
{
    return text_equal(json_text_at(pod, "spec.os.name"), "windows");
}
