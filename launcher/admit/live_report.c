#include "launcher/admit/live_report.h"

#include "launcher/admit/live_cluster.h"
#include "launcher/admit/unready.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

#include <inttypes.h>

/* The label is on davit's own CRDs alone. An operator may well act on a kind whose CRD it brought.
 */
static bool report_stored_kinds(struct arena *arena, struct live_cluster *cluster,
                                struct error *err)
{
    static const struct known_kind crd = {.api_version = "apiextensions.k8s.io/v1",
                                          .resource = "customresourcedefinitions"};
    json_auto_t *crds = json_array();
    json_auto_t *objects = json_array();
    cluster->label = "davit-only-stored";
    if (!live_cluster_list(cluster, &crd, 1, crds, err))
        return false;
    cluster->label = NULL;
    size_t count = json_array_size(crds);
    struct known_kind *kinds = arena_alloc(arena, count * sizeof *kinds);
    for (size_t i = 0; i < count; i++) {
        const json_t *spec = json_at(json_array_get(crds, i), "spec");
        kinds[i] = (struct known_kind){
            .api_version = arena_format(arena, "%s/v1", json_text_at(spec, "group")),
            .resource = json_text_at(spec, "names.plural")};
    }
    if (!live_cluster_list(cluster, kinds, count, objects, err))
        return false;
    struct texts used = {0};
    for (size_t i = 0; i < json_array_size(objects); i++)
        texts_add_once(arena, &used, json_text_at(json_array_get(objects, i), "kind"));
    texts_sort(&used);
    if (used.count > 0)
        log_info("these kinds were only stored, and nothing acted on them: %s",
                 texts_join(arena, &used, ", "));
    return true;
}

static bool report_unready(struct arena *arena, struct live_cluster *cluster, bool only_stuck,
                           struct error *err)
{
    static const struct known_kind kinds[] = {
        {.api_version = "apps/v1", .resource = "deployments"},
        {.api_version = "apps/v1", .resource = "statefulsets"},
        {.api_version = "apps/v1", .resource = "daemonsets"},
        {.api_version = "apps/v1", .resource = "replicasets"},
        {.api_version = "batch/v1", .resource = "jobs"},
        {.api_version = "v1", .resource = "replicationcontrollers"},
        {.api_version = "v1", .resource = "pods"},
        {.api_version = "v1", .resource = "persistentvolumeclaims"},
        {.api_version = "route.openshift.io/v1", .resource = "routes"},
        {.api_version = "v1", .resource = "events"},
    };
    json_auto_t *objects = json_array();
    if (!live_cluster_list(cluster, kinds, COUNT_OF(kinds), objects, err))
        return false;
    struct texts lines = unready_list(arena, objects, only_stuck);
    FOR_EACH(line, &lines)
        log_warning("%s", *line);
    return true;
}

bool live_report_log(const struct http_peer *admin, const struct live_report *report,
                     struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_LIVE_CLUSTER struct live_cluster cluster = {0};
    int64_t pods = report->simulated_pods;
    if (pods > 0)
        log_info("%" PRId64 " pod%s simulated; no image was pulled, and no container ran", pods,
                 pods == 1 ? " was" : "s were");
    return live_cluster_open(admin, &cluster, err) &&
           (!report->has_stored_kinds || report_stored_kinds(&arena, &cluster, err)) &&
           (!report->has_nodes ||
            report_unready(&arena, &cluster, !report->has_command_failed, err));
}
