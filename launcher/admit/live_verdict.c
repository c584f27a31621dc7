#include "launcher/admit/live_verdict.h"

#include "admission/plugins/scc/schema.h"
#include "hooks/nodes/simulation.h"
#include "launcher/admit/assessment.h"
#include "launcher/admit/assessment_text.h"
#include "launcher/admit/live_cluster.h"
#include "launcher/admit/live_labels.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

struct trial {
    struct arena arena;
    struct live_cluster cluster;
    json_t *namespaces; /* by name */
    json_t *pods;       /* owns those of the runs */
    struct manifests manifests;
    struct workloads workloads;
    struct {
        struct dry_run *items;
        size_t count;
    } runs; /* one for each workload */
};

static void trial_clear(struct trial *trial)
{
    live_cluster_close(&trial->cluster);
    json_decref(trial->namespaces);
    json_decref(trial->pods);
    arena_clear(&trial->arena);
}

static void add_manifest(struct arena *arena, json_t *object, struct manifests *manifests)
{
    static const struct source cluster = {"the cluster", "/"};
    json_object_del(object, "status");
    manifests_add_node(arena, node_from_json(arena, object, &(struct node){.source = &cluster}),
                       manifests);
}

/* What a known controller made is judged with its owner. But people make Jobs from CronJobs too. */
static bool is_judged(const struct trial *trial, const json_t *object)
{
    const char *name = json_text_at(object, "metadata.namespace");
    const json_t *namespace = json_object_get(trial->namespaces, name);
    size_t index = 0;
    const json_t *owner = NULL;
    json_array_foreach(json_at(object, "metadata.ownerReferences"), index, owner) {
        const struct known_kind *kind =
            kind_find(json_text_at(owner, "apiVersion"), json_text_at(owner, "kind"));
        if (json_is_true(json_at(owner, "controller")) && kind && kind->controller &&
            *kind->pod_path && !text_equal(kind->name, "CronJob"))
            return false;
    }
    return *name && !json_at(object, "metadata.deletionTimestamp") &&
           !json_at(namespace, "metadata.deletionTimestamp") &&
           (text_equal(name, "default") || !exemption_covers_name(EXEMPT_OPTED_OUT, name)) &&
           !exemption_covers_labels(EXEMPT_OPTED_OUT, json_at(namespace, "metadata.labels"));
}

static bool read_workloads(struct trial *trial, struct error *err)
{
    json_auto_t *objects = json_array();
    struct {
        struct known_kind *items;
        size_t count;
    } kinds = {0};
    LIST_APPEND(&trial->arena, &kinds, {"Namespace", "v1", .resource = "namespaces"});
    for (const struct known_kind *kind = known_kinds; kind->name; kind++)
        if (kind->controller)
            LIST_APPEND(&trial->arena, &kinds, *kind);
    if (!live_cluster_list(&trial->cluster, kinds.items, kinds.count, objects, err))
        return false;
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(objects, index, object) {
        if (text_equal(json_text_at(object, "kind"), "Namespace"))
            json_object_set(trial->namespaces, json_text_at(object, "metadata.name"), object);
        else if (is_judged(trial, object))
            add_manifest(&trial->arena, object, &trial->manifests);
    }
    return !manifests_are_overfull(&trial->manifests) ||
           error_set(err, "they are over the limit of 100,000");
}

/* A stored pod has parts that no new one may have, or that the scheduler gave it. */
static bool add_run(struct trial *trial, const struct workload *workload, struct error *err)
{
    const struct manifest *manifest = workload->manifest;
    json_auto_t *pod = NULL;
    const char *field = NULL;
    if (!workload_make_pod(&trial->arena, workload, &pod, &field, err))
        return error_prefix(err, "%s %s: %s", manifest->kind, manifest->name, field);
    json_object_del(json_at(pod, "spec"), "ephemeralContainers");
    if (*workload->path == '\0')
        json_object_del(json_at(pod, "spec"), "nodeName");
    json_object_set_new(pod, "metadata",
                        json_pack("{s:s%+, s:s, s:O*, s:O*}", "generateName", manifest->name,
                                  strcspn(manifest->name, "."), "-", "namespace",
                                  manifest->namespace, "labels", json_at(pod, "metadata.labels"),
                                  "annotations", json_at(pod, "metadata.annotations")));
    if (text_equal(manifest->kind, "StatefulSet"))
        json_object_set_new(json_open_object(json_at(pod, "metadata"), "labels"), REVISION_LABEL,
                            json_sprintf("%s" REVISION_SUFFIX, manifest->name));
    json_array_append(trial->pods, pod);
    LIST_APPEND(&trial->arena, &trial->workloads, *workload);
    LIST_APPEND(&trial->arena, &trial->runs, {pod, .controller = workload->kind->controller});
    return true;
}

/* Webhooks are called in the order of their names, so davit's guards have had their turn. */
static bool meets_simulated_webhook(const struct dry_run *run)
{
    return run->status == 500 && strstr(run->failure, NOTHING_ANSWERS);
}

/* Quota comes last, so a pod that only finds no room has passed all else. */
static bool is_refused(const struct dry_run *run)
{
    return run->failure && !meets_simulated_webhook(run) &&
           !(run->status == 403 && (strstr(run->failure, "exceeded quota: ") ||
                                    strstr(run->failure, "status unknown for quota")));
}

/* The advice comes from a copy of what SCCs rest on. Without that, the server's words must do. */
static void copy_cluster(struct trial *trial, struct offline_cluster *copy)
{
    static const struct known_kind kinds[] = {
        {"Namespace", "v1", .resource = "namespaces"},
        {"ServiceAccount", "v1", .resource = "serviceaccounts"},
        {SCC_KIND, SCC_GROUP "/v1", .resource = SCC_PLURAL},
        {"Role", RBAC_VERSION, .resource = "roles"},
        {"RoleBinding", RBAC_VERSION, .resource = "rolebindings"},
        {"ClusterRole", RBAC_VERSION, .resource = "clusterroles"},
        {"ClusterRoleBinding", RBAC_VERSION, .resource = "clusterrolebindings"},
    };
    json_auto_t *objects = json_array();
    struct manifests manifests = {0};
    struct error err;
    if (live_cluster_list(&trial->cluster, kinds, COUNT_OF(kinds), objects, &err))
        for (size_t i = 0; i < json_array_size(objects); i++)
            add_manifest(&trial->arena, json_array_get(objects, i), &manifests);
    offline_cluster_add(&trial->arena, copy, &manifests, &manifests.problems);
    offline_cluster_finish(copy);
}

static void explain_refusals(struct trial *trial, struct buffer *text)
{
    static const struct guard_set guards = {.is_on[GUARD_SCC] = true, .judges_default = true};
    static const struct offline_settings settings = {"default", .guards = &guards, .is_copy = true};
    AUTO_OFFLINE_CLUSTER struct offline_cluster *copy = offline_cluster_new(&settings);
    copy_cluster(trial, copy);
    for (size_t i = 0; i < trial->runs.count; i++) {
        const struct dry_run *run = &trial->runs.items[i];
        if (!is_refused(run))
            continue;
        json_auto_t *assessment = assess_workload(copy, &trial->workloads.items[i]);
        json_object_set(assessment, "admitted", json_false());
        json_object_set_new(assessment, "message", json_printable(run->failure));
        if (!strstr(run->failure, "security context constraint") &&
            !strstr(run->failure, "required SCC")) {
            json_array_clear(json_at(assessment, "errors"));
            json_object_del(assessment, "leastSCC");
        }
        assessment_format(assessment, text);
    }
}

bool live_verdict_find(const struct http_peer *admin, struct live_verdict *verdict,
                       struct buffer *text, struct error *err)
{
    CLEANUP(trial_clear) struct trial trial = {.namespaces = json_object(), .pods = json_array()};
    if (!live_cluster_open(admin, &trial.cluster, err) || !read_workloads(&trial, err))
        return false;
    FOR_EACH(manifest, &trial.manifests) {
        struct workloads workloads = workload_list(&trial.arena, manifest, &(struct texts){0});
        FOR_EACH(workload, &workloads)
            if (!add_run(&trial, workload, err))
                return false;
    }
    if (!live_labels_try(&trial.arena, &trial.cluster, trial.namespaces, trial.runs.items,
                         trial.runs.count, err))
        return false;
    *verdict = (struct live_verdict){.workloads = trial.runs.count};
    FOR_EACH(run, &trial.runs) {
        verdict->refused += is_refused(run);
        verdict->cut_short += meets_simulated_webhook(run);
    }
    if (verdict->refused > 0)
        explain_refusals(&trial, text);
    return true;
}
