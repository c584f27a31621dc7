#include "launcher/admit/assessment.h"

#include "admission/plugins/judge.h"
#include "admission/plugins/scc/choice.h"
#include "admission/plugins/scc/refusal.h"
#include "launcher/admit/pod_defaults.h"
#include "launcher/admit/routes.h"
#include "launcher/admit/shape.h"
#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/json_patch.h"
#include "lib/kube/object.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_ALTERNATIVES = 3,
    MAX_LABEL_BYTES = 63,
};

struct assessment {
    struct arena arena;
    struct offline_cluster *cluster;
    const struct workload *workload;
    const struct guard_set *guards;
    bool is_at_pod; /* the request is for the pod, and not for the manifest itself */
    struct guard_request request;
    struct facts facts;
    json_t *result;
};

/* The ways in which the pod does not fit one SCC that it may use. */
struct alternative {
    size_t place;
    bool needs_user_namespace; /* which the pod does not ask for, and many clusters lack */
    json_t *errors;            /* by field */
};

struct alternatives {
    struct alternative *items;
    size_t count;
};

static const char *place_field(struct assessment *assessment, const char *field)
{
    return assessment->is_at_pod
               ? workload_place_field(&assessment->arena, assessment->workload, field)
               : field;
}

static json_t *make_error(struct assessment *assessment, const char *scc, const char *field,
                          const char *error, const char *fix)
{
    const char *placed = place_field(assessment, field);
    return json_pack("{s:o?, s:o, s:O, s:i, s:o, s:o?}", "scc", scc ? json_printable(scc) : NULL,
                     "field", json_printable(placed), "file", json_at(assessment->result, "file"),
                     "line", workload_find_line(assessment->workload->manifest, placed), "error",
                     json_printable(error), "fix", fix ? json_printable(fix) : NULL);
}

static void add_error(struct assessment *assessment, const char *field, const char *error,
                      const char *fix)
{
    json_array_append_new(json_at(assessment->result, "errors"),
                          make_error(assessment, NULL, field, error, fix));
}

/* "/a/0/b~1c" becomes "a[0][b/c]". */
static const char *field_of_pointer(struct arena *arena, const char *pointer)
{
    struct texts keys = texts_split(arena, pointer, "/");
    struct buffer field = {0};
    FOR_EACH(key, &keys) {
        bool is_bracketed = strpbrk(*key, ".~") || strspn(*key, "0123456789") == strlen(*key);
        buffer_add_text(&field, is_bracketed ? "[" : key == keys.items ? "" : ".");
        for (const char *c = *key; *c; c++)
            buffer_add(&field, *c != '~' ? c : *++c == '1' ? "/" : "~", 1);
        buffer_add_text(&field, is_bracketed ? "]" : "");
    }
    return buffer_finish(arena, &field);
}

static void list_settings(struct assessment *assessment, json_t *before, json_t *after)
{
    json_auto_t *patch = json_patch_make(before, after);
    size_t index = 0;
    const json_t *operation = NULL;
    json_array_foreach(patch, index, operation) {
        const char *field = field_of_pointer(&assessment->arena, json_text_at(operation, "path"));
        json_array_append_new(json_at(assessment->result, "sets"),
                              json_pack("{s:o, s:O?}", "field",
                                        json_printable(place_field(assessment, field)), "value",
                                        json_at(operation, "value")));
    }
}

static int compare_alternatives(const void *left_pointer, const void *right_pointer)
{
    const struct alternative *left = left_pointer;
    const struct alternative *right = right_pointer;
    if (left->needs_user_namespace != right->needs_user_namespace)
        return left->needs_user_namespace ? 1 : -1;
    if (json_object_size(left->errors) != json_object_size(right->errors))
        return json_object_size(left->errors) < json_object_size(right->errors) ? -1 : 1;
    return left->place < right->place ? -1 : 1;
}

static bool has_all_fields_of(const json_t *errors, json_t *others)
{
    const char *field = NULL;
    json_t *error = NULL;
    json_object_foreach(others, field, error)
        if (!json_object_get(errors, field))
            return false;
    return true;
}

/* The closest first, and then any that can be met by changing other fields. */
static void list_alternatives(struct assessment *assessment, struct alternatives *all)
{
    struct alternatives listed = {0};
    if (all->count > 1)
        qsort(all->items, all->count, sizeof *all->items, compare_alternatives);
    FOR_EACH(alternative, all) {
        bool is_news = listed.count < MAX_ALTERNATIVES;
        FOR_EACH(earlier, &listed)
            is_news = is_news && !has_all_fields_of(alternative->errors, earlier->errors);
        if (!is_news)
            continue;
        LIST_APPEND(&assessment->arena, &listed, *alternative);
        const char *field = NULL;
        json_t *error = NULL;
        json_object_foreach(alternative->errors, field, error)
            json_array_append(json_at(assessment->result, "errors"), error);
    }
    FOR_EACH(alternative, all)
        json_decref(alternative->errors);
}

static bool is_token(const struct fit *fit, const char *field)
{
    const json_t *volumes = json_at(fit->pod->object, "spec.volumes");
    const char *index = text_after(field, "spec.volumes[");
    return index &&
           text_equal(json_text_at(json_array_get(volumes, strtoul(index, NULL, 10)), "name"),
                      TOKEN_VOLUME);
}

static void add_violation(struct assessment *assessment, const struct fit *fit,
                          struct violation violation, json_t *errors)
{
    if (is_token(fit, violation.field)) {
        violation.field = "spec.automountServiceAccountToken";
        violation.remedy = "set it to false";
    }
    if (!json_object_get(errors, violation.field))
        json_object_set_new_nocheck(errors, violation.field,
                                    make_error(assessment, fit->scc->name, violation.field,
                                               violation.error, violation.remedy));
}

/* A container that loses its own user gets the pod's, so that must fit too. */
static json_t *make_errors(struct assessment *assessment, const struct fit *fit)
{
    json_t *errors = json_object();
    json_auto_t *empty = json_object();
    struct scc_pod plain = {
        fit->pod->object, {&(struct pod_container){empty, .path = ""}, 1}, fit->pod->ranges};
    AUTO_FIT struct fit inherited = {.scc = fit->scc, .pod = &plain};
    bool loses_user = false;
    FOR_EACH(violation, fit) {
        add_violation(assessment, fit, *violation, errors);
        loses_user = loses_user || strstr(violation->field, ".runAs");
    }
    if (loses_user)
        fit_compute(&inherited);
    FOR_EACH(violation, &inherited)
        if (text_after(violation->field, "spec.securityContext.runAs"))
            add_violation(assessment, fit, *violation, errors);
    return errors;
}

static void advise(struct assessment *assessment)
{
    struct arena *arena = &assessment->arena;
    const struct guard_request *request = &assessment->request;
    const struct facts *facts = &assessment->facts;
    const json_t *annotations =
        json_at(facts->namespace(FACT_FRESH, facts->context), "annotations");
    const char *required = object_annotation(request->object, REQUIRED_SCC_ANNOTATION);
    json_auto_t *account = scc_make_service_account(request->namespace, request->object);
    struct scc_users users = {facts, account, request->user};
    struct scc_pod pod = {request->object, pod_list_containers(arena, request->object),
                          namespace_ranges_read(arena, request->namespace, annotations)};
    pod.ranges.is_assumed = !offline_cluster_knows_ids(assessment->cluster, request->namespace);
    bool has_host_users = !json_is_false(json_at(request->object, "spec.hostUsers"));
    struct scc_list sccs = scc_set_list(facts->sccs(facts->context));
    struct alternatives alternatives = {0};
    const struct scc *least = NULL;
    bool has_candidate = false;
    bool is_namespace_at_fault = false;
    FOR_EACH(each, &sccs) {
        const struct scc *scc = *each;
        bool is_required = text_equal(required, scc->name);
        AUTO_FIT struct fit fit = {.scc = scc, .pod = &pod};
        if (scc->problem)
            continue;
        fit_compute(&fit);
        bool is_usable = (is_required || !text_is_set(required)) &&
                         scc_find_user(scc, &users, FACT_FRESH) != SCC_USER_NOBODY;
        has_candidate = has_candidate || is_usable;
        /* One that fits was stopped by the namespace's annotations, as the message says. */
        is_namespace_at_fault = is_namespace_at_fault || (is_usable && fit.count == 0);
        if (is_usable && fit.count > 0)
            LIST_APPEND(arena, &alternatives,
                        {alternatives.count, scc->requires_user_namespace && has_host_users,
                         make_errors(assessment, &fit)});
        if (fit.count == 0 && !fit.problem && (!least || scc->power < least->power))
            least = scc;
    }
    if (least && !is_namespace_at_fault)
        json_object_set_new(assessment->result, "leastSCC", json_printable(least->name));
    if (text_is_set(required) && (!has_candidate || least))
        add_error(assessment, "metadata.annotations[" REQUIRED_SCC_ANNOTATION "]",
                  arena_format(arena, "SCC %.300s %s", required,
                               has_candidate ? "is the only one that is tried"
                                             : "does not exist, or may not be used"),
                  "remove it, or name an SCC that is granted and that fits");
    list_alternatives(assessment, &alternatives);
    if (is_namespace_at_fault)
        json_array_clear(json_at(assessment->result, "errors"));
}

static void note_refusal(struct assessment *assessment, const struct judgement *judgement)
{
    json_object_set_new(assessment->result, "guard", json_string(guard_of(judgement->guard)->name));
    json_object_set_new(assessment->result, "message", json_printable(judgement->message));
    if (judgement->guard == GUARD_SCC)
        advise(assessment);
    else if (judgement->field)
        add_error(assessment, judgement->field, judgement->message, NULL);
}

static void note_scc(struct assessment *assessment, json_t *scc)
{
    const struct guard_request *request = &assessment->request;
    if (scc)
        json_object_set(assessment->result, "scc", scc);
    else if (scc_ignores_pod(request->object))
        json_object_set_new(assessment->result, "message",
                            json_string("SCCs do not apply to Windows pods"));
    else
        json_object_set_new(assessment->result, "message",
                            json_sprintf("SCCs do not apply in namespace %s", request->namespace));
}

/* Whether the guards allow the assessment's request. */
static bool judge(struct assessment *assessment)
{
    struct guard_request request = assessment->request;
    AUTO_JUDGEMENT struct judgement mutation = {0};
    AUTO_JUDGEMENT struct judgement validation = {0};
    guards_judge(assessment->guards, GUARD_MUTATE, &request, &assessment->facts, &mutation);
    if (mutation.verdict == VERDICT_ALLOW) {
        request.object = mutation.object ? mutation.object : request.object;
        guards_judge(assessment->guards, GUARD_VALIDATE, &request, &assessment->facts, &validation);
    }
    const struct judgement *last = mutation.verdict == VERDICT_ALLOW ? &validation : &mutation;
    if (last->verdict != VERDICT_ALLOW) {
        note_refusal(assessment, last);
        return false;
    }
    if (assessment->guards->is_on[GUARD_SCC] && text_equal(request.resource, "pods"))
        note_scc(assessment, json_at(mutation.audit, "scc"));
    json_object_set(assessment->result, "warnings", validation.warnings);
    list_settings(assessment, assessment->request.object, request.object);
    return true;
}

static bool refuse_as_invalid(struct assessment *assessment, const char *kind, const char *field,
                              const struct error *err)
{
    json_object_set_new(assessment->result, "message", json_sprintf("it is not a valid %s", kind));
    add_error(assessment, field, err->text, NULL);
    return false;
}

static bool is_wanted(const struct assessment *assessment)
{
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        if (guards_want(assessment->guards, id, &assessment->request))
            return true;
    return false;
}

/* The manifest as it is, before any pod is made from it. */
static bool judge_object(struct assessment *assessment)
{
    const struct manifest *manifest = assessment->workload->manifest;
    json_auto_t *object = workload_to_json(manifest);
    struct error err;
    const char *misfit = shape_find_misfit(&assessment->arena, object, &err);
    assessment->is_at_pod = false;
    assessment->request.object = object;
    return misfit ? refuse_as_invalid(assessment, manifest->kind, misfit, &err) : judge(assessment);
}

static bool judge_workload(struct assessment *assessment)
{
    const struct workload *workload = assessment->workload;
    const char *namespace = assessment->request.namespace;
    json_auto_t *pod = NULL;
    const char *field = NULL;
    struct error err;
    assessment->is_at_pod = true;
    if (!workload_make_pod(&assessment->arena, workload, &pod, &field, &err))
        return refuse_as_invalid(assessment, "pod", field, &err);
    if (text_equal(workload->manifest->kind, "StatefulSet") &&
        strlen(workload->manifest->name) + strlen(REVISION_SUFFIX) > MAX_LABEL_BYTES) {
        assessment->is_at_pod = false;
        error_write(&err, "is too long for its pods' label " REVISION_LABEL
                          "; use at most 52 characters");
        return refuse_as_invalid(assessment, "StatefulSet", "metadata.name", &err);
    }
    pod_defaults_apply(pod);
    const char *account = json_text_at(pod, "spec.serviceAccountName");
    pod_defaults_mount_token(pod, offline_cluster_account(assessment->cluster, namespace, account));
    json_object_set_new(assessment->result, "serviceAccount", json_printable(account));
    if (*workload->path && is_wanted(assessment) && !judge_object(assessment))
        return false;
    if (*workload->path)
        json_object_set_new(
            json_at(pod, "metadata"), "ownerReferences",
            json_pack("[{s:s, s:b}]", "kind", workload->manifest->kind, "controller", true));
    assessment->is_at_pod = true;
    assessment->facts = offline_cluster_facts(assessment->cluster, namespace, pod);
    assessment->request.group = "";
    assessment->request.resource = "pods";
    assessment->request.object = pod;
    return judge(assessment);
}

json_t *assess_workload(struct offline_cluster *cluster, const struct workload *workload)
{
    AUTO_ARENA struct arena arena = {0};
    const struct manifest *manifest = workload->manifest;
    const char *namespace = offline_cluster_place(cluster, manifest->namespace);
    struct assessment assessment = {
        .cluster = cluster,
        .workload = workload,
        .guards = offline_cluster_guards(cluster),
        .request = {OPERATION_CREATE, kind_group(&arena, manifest->api_version),
                    workload->kind ? workload->kind->resource : "", "", namespace, manifest->name,
                    .user = offline_cluster_user(cluster)},
        .facts = offline_cluster_facts(cluster, namespace, NULL),
    };
    struct guard_set route_guards;
    if (!workload->path && text_equal(assessment.request.group, ROUTE_GROUP)) {
        route_guards = routes_make_guards(assessment.guards);
        assessment.guards = &route_guards;
        assessment.facts = routes_make_facts(assessment.facts);
    }
    if (!workload->path && !is_wanted(&assessment))
        return NULL;
    assessment.result =
        json_pack("{s:o, s:i, s:o, s:o, s:o, s:n, s:n, s:n, s:n, s:[], s:[], s:[], s:n}", "file",
                  json_printable(manifest->node->source->name), "line", manifest->node->line,
                  "kind", json_printable(manifest->kind), "name", json_printable(manifest->name),
                  "namespace", json_printable(namespace), "serviceAccount", "guard", "scc",
                  "message", "sets", "errors", "warnings", "leastSCC");
    bool is_admitted = workload->path ? judge_workload(&assessment) : judge_object(&assessment);
    json_object_set(assessment.result, "admitted", json_boolean(is_admitted));
    arena_clear(&assessment.arena);
    return assessment.result;
}
