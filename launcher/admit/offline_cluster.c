#include "launcher/admit/offline_cluster.h"

#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/scc/standard.h"
#include "launcher/admit/rbac.h"
#include "launcher/admit/workload.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"

#include <stdlib.h>

enum {
    MAX_SCCS = 1000 /* as a refused workload is held against each */
};

struct offline_cluster {
    const struct offline_settings *settings;
    struct scc_set *sccs;
    struct rbac *rbac;
    json_t *namespaces; /* the metadata of each, by name */
    json_t *objects;    /* what else a guard may read, by its path */
    json_t *user;
    const char *namespace; /* of the current request */
};

const char *offline_cluster_place(const struct offline_cluster *cluster, const char *namespace)
{
    const char *given = cluster->settings->namespace;
    if (given && (!text_is_set(namespace) || text_equal(namespace, "default")))
        return given;
    return text_is_set(namespace) ? namespace : OFFLINE_NEW_NAMESPACE;
}

/* Each gets the first block, as no pod can count on any one. */
static void add_namespace(struct offline_cluster *cluster, const char *name, const json_t *metadata)
{
    AUTO_ARENA struct arena arena = {0};
    const struct scc_settings *sccs = cluster->settings->guards->sccs;
    const struct id_pool *pool = sccs ? &sccs->pool : &id_pool_default;
    json_t *given = json_at(metadata, "annotations");
    json_t *annotations =
        json_pack("{s:s, s:s}", UID_RANGE_ANNOTATION, id_pool_format_ids(&arena, pool, 0),
                  MCS_ANNOTATION, id_pool_format_level(&arena, pool, 0));
    json_object_update(annotations, given);
    json_object_set_new(cluster->namespaces, name,
                        json_pack("{s:O*, s:o}", "labels", json_at(metadata, "labels"),
                                  "annotations", annotations));
}

static const char *find_bad_text(struct arena *arena, const json_t *object, const char *path)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(json_at(object, path), key, value)
        if (!json_is_string(value))
            return arena_format(arena, "%s[%s]: must be a string; put it in quotes", path, key);
    return NULL;
}

static void add_rbac(struct offline_cluster *cluster, json_t *object)
{
    json_t *metadata = json_at(object, "metadata");
    size_t index = 0;
    json_t *subject = NULL;
    json_object_set_new(
        metadata, "namespace",
        json_string(offline_cluster_place(cluster, json_text_at(metadata, "namespace"))));
    json_array_foreach(json_at(object, "subjects"), index, subject)
        if (*json_text_at(subject, "namespace"))
            json_object_set_new(
                subject, "namespace",
                json_string(offline_cluster_place(cluster, json_text_at(subject, "namespace"))));
    rbac_add(cluster->rbac, object);
}

static const struct readable {
    const char *api_version;
    const char *kind;
    const char *resource;
    bool is_listed; /* by namespace, and not read by name */
} readable[] = {
    {"v1", "LimitRange", "limitranges", true},
    {"v1", "Node", "nodes", false},
    {"authorization.openshift.io/v1", "RoleBindingRestriction", "rolebindingrestrictions", true},
    {"image.openshift.io/v1", "Image", "images", false},
    {"storage.k8s.io/v1", "CSIDriver", "csidrivers", false},
    {"user.openshift.io/v1", "Group", "groups", false},
    {"user.openshift.io/v1", "User", "users", false},
};

static const char *path_of(struct arena *arena, const struct readable *type, const char *name)
{
    const char *root = text_equal(type->api_version, "v1") ? "api" : "apis";
    const char *escaped = api_escape(arena, name);
    return type->is_listed ? arena_format(arena, "/%s/%s/namespaces/%s/%s", root, type->api_version,
                                          escaped, type->resource)
                           : arena_format(arena, "/%s/%s/%s/%s", root, type->api_version,
                                          type->resource, escaped);
}

static json_t *open_list(struct offline_cluster *cluster, const struct readable *type,
                         const char *namespace)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *list = json_open_object(cluster->objects, path_of(&arena, type, namespace));
    if (!json_at(list, "items"))
        json_object_set_new(list, "items", json_array());
    return json_at(list, "items");
}

/* OpenShift 3 had all of its kinds in "v1". */
static void add_readable(struct offline_cluster *cluster, const struct manifest *manifest)
{
    AUTO_ARENA struct arena arena = {0};
    for (const struct readable *type = readable; type < readable + COUNT_OF(readable); type++) {
        if (!text_equal(manifest->kind, type->kind) ||
            !(text_equal(manifest->api_version, type->api_version) ||
              text_equal(manifest->api_version, "v1")))
            continue;
        if (type->is_listed)
            json_array_append_new(
                open_list(cluster, type, offline_cluster_place(cluster, manifest->namespace)),
                workload_to_json(manifest));
        else
            json_object_set_new(cluster->objects, path_of(&arena, type, manifest->name),
                                workload_to_json(manifest));
    }
}

/* Returns what is wrong with it, or NULL. */
static const char *add(struct arena *arena, struct offline_cluster *cluster,
                       const struct manifest *manifest)
{
    const char *version = manifest->api_version;
    bool is_core = text_equal(version, "v1");
    bool is_scc =
        text_equal(manifest->kind, SCC_KIND) && (is_core || text_after(version, SCC_GROUP "/"));
    bool is_namespace =
        (is_core && text_equal(manifest->kind, "Namespace")) ||
        (text_after(version, "project.openshift.io/") && text_equal(manifest->kind, "Project"));
    bool is_rbac = text_after(version, "rbac.authorization.k8s.io/") ||
                   text_after(version, "authorization.openshift.io/");
    json_auto_t *object = is_scc || is_namespace || is_rbac ? workload_to_json(manifest) : NULL;
    add_readable(cluster, manifest);
    if (is_rbac)
        add_rbac(cluster, object);
    if (is_namespace) {
        const char *problem = find_bad_text(arena, object, "metadata.labels");
        add_namespace(cluster, manifest->name, json_at(object, "metadata"));
        return problem ? problem : find_bad_text(arena, object, "metadata.annotations");
    }
    if (!is_scc)
        return NULL;
    if (scc_set_list(cluster->sccs).count >= MAX_SCCS)
        return "is past the limit of 1,000 SCCs; leave out those that no workload needs";
    json_object_set_new(json_open_object(object, "metadata"), "name", json_string(manifest->name));
    return scc_set_put(cluster->sccs, manifest->name, object)->problem;
}

struct offline_cluster *offline_cluster_new(struct arena *arena, struct manifests *manifests,
                                            const struct offline_settings *settings)
{
    struct offline_cluster *cluster = memory_alloc(sizeof *cluster);
    *cluster = (struct offline_cluster){
        .settings = settings,
        .sccs = scc_set_new(),
        .rbac = rbac_new(),
        .namespaces = json_object(),
        .objects = json_object(),
        .user = json_pack("{s:s, s:[s]}", "username", "davit:ordinary-user", "groups",
                          "system:authenticated"),
    };
    json_auto_t *sccs = scc_make_standard();
    json_auto_t *roles =
        scc_make_roles(settings->guards->sccs && settings->guards->sccs->grants_restricted);
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(sccs, index, object)
        scc_set_put(cluster->sccs, json_text_at(object, "metadata.name"), object);
    json_array_foreach(roles, index, object)
        rbac_add(cluster->rbac, object);
    FOR_EACH(manifest, manifests) {
        const char *problem = add(arena, cluster, manifest);
        if (problem)
            texts_add(arena, &manifests->problems,
                      arena_format(arena, "%s: %s", manifest->label, problem));
    }
    rbac_finish(cluster->rbac);
    return cluster;
}

void offline_cluster_free(struct offline_cluster **cluster)
{
    if (!*cluster)
        return;
    scc_set_free((*cluster)->sccs);
    rbac_free((*cluster)->rbac);
    json_decref((*cluster)->namespaces);
    json_decref((*cluster)->objects);
    json_decref((*cluster)->user);
    free(STEAL(*cluster));
}

const struct scc_set *offline_cluster_sccs(const struct offline_cluster *cluster)
{
    return cluster->sccs;
}

const struct guard_set *offline_cluster_guards(const struct offline_cluster *cluster)
{
    return cluster->settings->guards;
}

json_t *offline_cluster_user(const struct offline_cluster *cluster)
{
    return cluster->user;
}

static const json_t *get_namespace(enum freshness freshness, void *context)
{
    (void)freshness;
    const struct offline_cluster *cluster = context;
    return json_object_get(cluster->namespaces, cluster->namespace);
}

static const struct scc_set *get_sccs(void *context)
{
    return offline_cluster_sccs(context);
}

static json_t *read_object(const char *path, enum read_need need, void *context)
{
    (void)need;
    json_t *object = json_object_get(((struct offline_cluster *)context)->objects, path);
    return object ? object : json_null();
}

static json_t *get_limit_ranges(enum freshness freshness, void *context)
{
    (void)freshness;
    struct offline_cluster *cluster = context;
    return open_list(cluster, &readable[0], cluster->namespace);
}

static enum access_answer may(const struct access *access, enum freshness freshness, void *context)
{
    (void)freshness;
    const struct offline_cluster *cluster = context;
    bool is_granted = access->user == cluster->user && text_equal(access->resource, SCC_PLURAL) &&
                      texts_has(&cluster->settings->granted, access->name);
    return is_granted || rbac_allows(cluster->rbac,
                                     access->is_cluster_wide ? "" : cluster->namespace, access)
               ? ACCESS_ALLOWED
               : ACCESS_DENIED;
}

struct facts offline_cluster_facts(struct offline_cluster *cluster, const char *namespace)
{
    cluster->namespace = namespace;
    if (!json_object_get(cluster->namespaces, namespace))
        add_namespace(cluster, namespace, NULL);
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        if (readable[i].is_listed)
            open_list(cluster, &readable[i], namespace);
    return (struct facts){get_namespace, get_sccs, read_object, may, get_limit_ranges, cluster};
}
