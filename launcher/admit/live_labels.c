#include "launcher/admit/live_labels.h"

#include "admission/plugins/scc/grants.h"
#include "admission/plugins/scc/labels.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 10000,
    PAUSE_US = 50000,
};

static const struct known_kind kinds[GRANT_SOURCES] = {
    [GRANTS_SCCS] = {SCC_KIND, SCC_GROUP "/v1", .resource = SCC_PLURAL},
    [GRANTS_ACCOUNTS] = {"ServiceAccount", "v1", .resource = "serviceaccounts"},
    [GRANTS_CLUSTER_ROLES] = {"ClusterRole", RBAC_VERSION, .resource = "clusterroles"},
    [GRANTS_ROLES] = {"Role", RBAC_VERSION, .resource = "roles"},
    [GRANTS_CLUSTER_BINDINGS] = {"ClusterRoleBinding", RBAC_VERSION,
                                 .resource = "clusterrolebindings"},
    [GRANTS_BINDINGS] = {"RoleBinding", RBAC_VERSION, .resource = "rolebindings"},
};

/* A cluster that keeps these labels is not ready before `default` has them. */
static bool keeps_labels(json_t *namespaces)
{
    const char *name = NULL;
    const json_t *namespace = NULL;
    json_object_foreach(namespaces, name, namespace)
        if (object_annotation(namespace, LEVEL_ANNOTATION))
            return true;
    return false;
}

static bool read_grants(struct live_cluster *cluster, struct grants *grants, struct error *err)
{
    json_auto_t *objects = json_array();
    size_t index = 0;
    json_t *object = NULL;
    if (!live_cluster_list(cluster, kinds, GRANT_SOURCES, objects, err))
        return false;
    json_array_foreach(objects, index, object) {
        const char *namespace = json_text_at(object, "metadata.namespace");
        AUTO_FREE char *key = memory_format("%s%s%s", namespace, *namespace ? "/" : "",
                                            json_text_at(object, "metadata.name"));
        for (enum grant_source source = 0; source < GRANT_SOURCES; source++)
            if (text_equal(json_text_at(object, "kind"), kinds[source].name))
                grants_put(grants, source, key, object);
    }
    return true;
}

/* The server acts on a label a moment after it has stored it. */
static bool is_refused_below(const struct dry_run *run, enum security_level granted)
{
    for (enum security_level level = 0; level < granted && run->failure; level++) {
        AUTO_FREE char *words =
            memory_format("violates PodSecurity \"%s:", security_level_name(level));
        if (strstr(run->failure, words))
            return true;
    }
    return false;
}

static bool is_early(const struct dry_run *run, const json_t *namespace,
                     const struct grants *grants)
{
    struct namespace_labels labels = labels_read(namespace, true);
    enum security_level granted =
        grants_level(grants, json_text_at(namespace, "metadata.name"), labels.range_has_root);
    return labels.is_synced && labels_may_replace(&labels, &labels.levels[MODE_ENFORCE]) &&
           (labels.noted != granted || is_refused_below(run, granted));
}

/* The namespaces are read first, so that a label which is right was so before the pods were tried.
 */
static bool try_once(struct arena *arena, struct live_cluster *cluster, const struct grants *grants,
                     struct dry_run *runs, size_t count, bool *is_final, struct error *err)
{
    json_auto_t *list = NULL;
    struct api_request request = {.path = "/api/v1/namespaces"};
    size_t index = 0;
    const json_t *namespace = NULL;
    if (!api_fetch(cluster->api.peer, request, &list, err))
        return error_prefix(err, "list namespaces");
    json_auto_t *by_name = json_object();
    json_array_foreach(json_at(list, "items"), index, namespace)
        json_object_set(by_name, json_text_at(namespace, "metadata.name"), (json_t *)namespace);
    live_cluster_try(arena, cluster, runs, count);
    *is_final = true;
    for (const struct dry_run *run = runs; run < runs + count && *is_final; run++) {
        namespace = json_object_get(by_name, json_text_at(run->pod, "metadata.namespace"));
        *is_final = !namespace || !is_early(run, namespace, grants);
    }
    return true;
}

bool live_labels_try(struct arena *arena, struct live_cluster *cluster, json_t *namespaces,
                     struct dry_run *runs, size_t count, struct error *err)
{
    if (count == 0 || !keeps_labels(namespaces)) {
        live_cluster_try(arena, cluster, runs, count);
        return true;
    }
    struct grants *grants = grants_new(NULL, NULL);
    bool is_final = false;
    bool is_read = read_grants(cluster, grants, err);
    int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;
    while (is_read && !is_final) {
        is_read = try_once(arena, cluster, grants, runs, count, &is_final, err);
        is_final = is_final || clock_now_ms() > deadline_ms;
        if (!is_final)
            usleep(PAUSE_US);
    }
    grants_free(grants);
    return is_read;
}
