#include "launcher/admit/offline_cluster.h"

#include "admission/plugins/scc/schema.h"
#include "admission/plugins/scc/settings.h"
#include "admission/plugins/scc/standard.h"
#include "launcher/admit/assumed_ranges.h"
#include "launcher/admit/rbac.h"
#include "launcher/admit/workload.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/discovery.h"

#include <stdlib.h>

enum {
    MAX_SCCS = 1000 /* as a refused workload is held against each */
};

struct offline_cluster {
    const struct offline_settings *settings;
    struct scc_set *sccs;
    struct rbac *rbac;
    json_t *namespaces; /* the metadata of each, by name */
    json_t *accounts;   /* by namespace, and then by name */
    json_t *objects;    /* what else a guard may read, by its path */
    json_t *user;
    const char *namespace; /* of the current request */
    json_t *metadata;      /* of that namespace, with ranges */
};

const char *offline_cluster_place(const struct offline_cluster *cluster, const char *namespace)
{
    return text_is_set(namespace) && !text_equal(namespace, "default")
               ? namespace
               : cluster->settings->namespace;
}

/* Replaces "default" in the name of a service account's user or group. */
static void place_name(const struct offline_cluster *cluster, json_t *name)
{
    const char *own = cluster->settings->namespace;
    const char *account = text_after(json_string_value(name), "system:serviceaccount:default:");
    AUTO_FREE char *placed = account ? memory_format("system:serviceaccount:%s:%s", own, account)
                                     : memory_format("system:serviceaccounts:%s", own);
    if (account || text_equal(json_string_value(name), "system:serviceaccounts:default"))
        json_string_set(name, placed);
}

static void place_names(const struct offline_cluster *cluster, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        place_name(cluster, json_array_get(names, i));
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
    rbac_convert(object);
    json_object_set_new(
        metadata, "namespace",
        json_string(offline_cluster_place(cluster, json_text_at(metadata, "namespace"))));
    json_array_foreach(json_at(object, "subjects"), index, subject) {
        place_name(cluster, json_at(subject, "name"));
        if (*json_text_at(subject, "namespace"))
            json_object_set_new(
                subject, "namespace",
                json_string(offline_cluster_place(cluster, json_text_at(subject, "namespace"))));
    }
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
    struct resource resource = {type->api_version, .plural = type->resource,
                                .is_namespaced = type->is_listed};
    return type->is_listed ? resource_path(arena, &resource, name, NULL)
                           : resource_path(arena, &resource, NULL, name);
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

static void add_readable(struct offline_cluster *cluster, const struct manifest *manifest)
{
    AUTO_ARENA struct arena arena = {0};
    for (const struct readable *type = readable; type < readable + COUNT_OF(readable); type++) {
        if (!text_equal(manifest->kind, type->kind) ||
            !text_equal(manifest->api_version, type->api_version))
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
    const struct known_kind *kind = kind_find(manifest->api_version, manifest->kind);
    if (!kind || kind->pod_path)
        return NULL;
    json_auto_t *object = workload_to_json(manifest);
    add_readable(cluster, manifest);
    if (text_ends(kind->name, "Role") || text_ends(kind->name, "RoleBinding"))
        add_rbac(cluster, object);
    if (text_equal(kind->name, "ServiceAccount"))
        json_object_set(json_open_object(cluster->accounts,
                                         offline_cluster_place(cluster, manifest->namespace)),
                        manifest->name, object);
    if (text_equal(kind->name, "Namespace") || text_equal(kind->name, "Project")) {
        const char *problem = find_bad_text(arena, object, "metadata.labels");
        json_object_set(cluster->namespaces, offline_cluster_place(cluster, manifest->name),
                        json_at(object, "metadata"));
        return problem ? problem : find_bad_text(arena, object, "metadata.annotations");
    }
    if (!text_equal(kind->name, SCC_KIND))
        return NULL;
    place_names(cluster, json_at(object, "users"));
    place_names(cluster, json_at(object, "groups"));
    if (scc_set_list(cluster->sccs).count >= MAX_SCCS)
        return "is past the limit of 1,000 SCCs; leave out those that no workload needs";
    json_object_set_new(json_open_object(object, "metadata"), "name", json_string(manifest->name));
    return scc_set_put(cluster->sccs, manifest->name, object)->problem;
}

static void add_standard(struct offline_cluster *cluster, const struct guard_set *guards)
{
    json_auto_t *sccs = scc_make_standard(guards->release);
    json_auto_t *roles =
        scc_make_roles(guards->release, guards->sccs && guards->sccs->grants_restricted);
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(sccs, index, object)
        scc_set_put(cluster->sccs, json_text_at(object, "metadata.name"), object);
    json_array_foreach(roles, index, object)
        rbac_add(cluster->rbac, object);
}

struct offline_cluster *offline_cluster_new(const struct offline_settings *settings)
{
    struct offline_cluster *cluster = memory_alloc(sizeof *cluster);
    *cluster = (struct offline_cluster){
        .settings = settings,
        .sccs = scc_set_new(),
        .rbac = rbac_new(),
        .namespaces = json_object(),
        .accounts = json_object(),
        .objects = json_object(),
        .user = json_pack("{s:s, s:[s]}", "username", "davit:ordinary-user", "groups",
                          "system:authenticated"),
    };
    if (!settings->is_copy)
        add_standard(cluster, settings->guards);
    return cluster;
}

void offline_cluster_add(struct arena *arena, struct offline_cluster *cluster,
                         const struct manifests *manifests, struct texts *problems)
{
    FOR_EACH(manifest, manifests) {
        const char *problem = add(arena, cluster, manifest);
        if (problem)
            texts_add(arena, problems, arena_format(arena, "%s: %s", manifest->label, problem));
    }
}

void offline_cluster_finish(struct offline_cluster *cluster)
{
    rbac_finish(cluster->rbac);
}

void offline_cluster_free(struct offline_cluster **cluster)
{
    if (!*cluster)
        return;
    scc_set_free((*cluster)->sccs);
    rbac_free((*cluster)->rbac);
    json_decref((*cluster)->namespaces);
    json_decref((*cluster)->accounts);
    json_decref((*cluster)->metadata);
    json_decref((*cluster)->objects);
    json_decref((*cluster)->user);
    free(STEAL(*cluster));
}

const struct guard_set *offline_cluster_guards(const struct offline_cluster *cluster)
{
    return cluster->settings->guards;
}

json_t *offline_cluster_user(const struct offline_cluster *cluster)
{
    return cluster->user;
}

const json_t *offline_cluster_account(const struct offline_cluster *cluster, const char *namespace,
                                      const char *name)
{
    return json_object_get(json_object_get(cluster->accounts, namespace), name);
}

bool offline_cluster_knows_ids(const struct offline_cluster *cluster, const char *namespace)
{
    const json_t *metadata = json_object_get(cluster->namespaces, namespace);
    return json_object_get(json_at(metadata, "annotations"), UID_RANGE_ANNOTATION) != NULL;
}

static const json_t *get_namespace(enum freshness freshness, void *context)
{
    (void)freshness;
    return ((struct offline_cluster *)context)->metadata;
}

static const struct scc_set *get_sccs(void *context)
{
    return ((struct offline_cluster *)context)->sccs;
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

struct facts offline_cluster_facts(struct offline_cluster *cluster, const char *namespace,
                                   const json_t *pod)
{
    const struct scc_settings *sccs = cluster->settings->guards->sccs;
    const json_t *given = json_object_get(cluster->namespaces, namespace);
    json_t *annotations = assume_ranges(sccs ? &sccs->pool : &id_pool_default, pod);
    json_object_update(annotations, json_at(given, "annotations"));
    json_decref(cluster->metadata);
    cluster->metadata =
        json_pack("{s:O*, s:o}", "labels", json_at(given, "labels"), "annotations", annotations);
    cluster->namespace = namespace;
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        if (readable[i].is_listed)
            open_list(cluster, &readable[i], namespace);
    return (struct facts){get_namespace, get_sccs,         read_object,
                          may,           get_limit_ranges, .context = cluster};
}
