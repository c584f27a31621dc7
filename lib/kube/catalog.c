#include "lib/kube/catalog.h"

#include "lib/base/json.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

#define AGGREGATED(version)                                                                        \
    "application/json;g=apidiscovery.k8s.io;v=" version ";as=APIGroupDiscoveryList,"

struct catalog_version {
    struct catalog *catalog;
    const char *group;
    const char *version;
    struct resources resources;
    struct api_call call;
};

static const char *version_path(struct arena *arena, const char *group, const char *version)
{
    return arena_format(arena, "/%s%s/%s", *group ? "apis/" : "api", api_escape(arena, group),
                        api_escape(arena, version));
}

const char *resource_api_version(struct arena *arena, const struct resource *resource)
{
    return arena_format(arena, "%s%s%s", resource->group, *resource->group ? "/" : "",
                        resource->version);
}

const char *resource_path(struct arena *arena, const struct resource *resource,
                          const char *namespace, const char *name)
{
    const char *path = version_path(arena, resource->group, resource->version);
    if (namespace && resource->is_namespaced)
        path = arena_format(arena, "%s/namespaces/%s", path, api_escape(arena, namespace));
    path = arena_format(arena, "%s/%s", path, api_escape(arena, resource->plural));
    return name ? arena_format(arena, "%s/%s", path, api_escape(arena, name)) : path;
}

/* `qualifier` is a group, its first labels, or a version and a group. */
static bool is_in(const struct resource *resource, const char *qualifier)
{
    const char *rest = text_after(resource->group, qualifier);
    return *qualifier == '\0' || (rest && (*rest == '\0' || *rest == '.')) ||
           text_equal(text_after(text_after(qualifier, resource->version), "."), resource->group);
}

/* A full name in any group outranks a short one. NULL if none fits. */
static const struct resource *resources_match(const struct resources *resources, const char *type,
                                              bool allows_short)
{
    AUTO_FREE char *name = memory_copy_text(type);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    char *dot = strchrnul(name, '.');
    const char *qualifier = *dot ? dot + 1 : "";
    *dot = '\0';
    FOR_EACH(resource, resources)
        if (*name && is_in(resource, qualifier) &&
            (text_equal(name, resource->plural) || text_equal(name, resource->singular) ||
             text_equal_any_case(name, resource->kind)))
            return resource;
    FOR_EACH(resource, resources)
        if (allows_short && is_in(resource, qualifier) && texts_has(&resource->short_names, name))
            return resource;
    return NULL;
}

/* Reads a version's resources in either form of discovery. */
static void add_resources(struct arena *arena, struct resources *resources, const char *group,
                          const char *version, const json_t *list)
{
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(json_at(list, "resources"), index, entry) {
        bool is_aggregated = json_at(entry, "resource") != NULL;
        struct resource resource = {
            .group = arena_copy(arena, group),
            .version = arena_copy(arena, version),
            .plural = arena_copy(arena, json_text_at(entry, is_aggregated ? "resource" : "name")),
            .singular = arena_copy(
                arena, json_text_at(entry, is_aggregated ? "singularResource" : "singularName")),
            .kind = arena_copy(arena,
                               json_text_at(entry, is_aggregated ? "responseKind.kind" : "kind")),
            .short_names = json_to_texts(arena, json_at(entry, "shortNames")),
            .is_namespaced = json_is_true(json_at(entry, "namespaced")) ||
                             text_equal(json_text_at(entry, "scope"), "Namespaced"),
        };
        FOR_EACH(name, &resource.short_names)
            *name = arena_copy(arena, *name);
        if (!strchr(resource.plural, '/'))
            LIST_APPEND(arena, resources, resource);
    }
}

static const char *explain_absence(const struct catalog *catalog)
{
    struct arena *arena = catalog->arena;
    struct texts names = {0};
    FOR_EACH(resource, &catalog->resources) {
        const char *group = strchr(catalog->type, '.') ? resource->group : "";
        texts_add(arena, &names,
                  arena_format(arena, "%s%s%s", resource->plural, *group ? "." : "", group));
        FOR_EACH(name, &resource->short_names)
            texts_add(arena, &names, *name);
    }
    const char *doubt = catalog->unreadable.count == 0
                            ? ""
                            : arena_format(arena, ", unless it is in %.200s, which did not answer",
                                           texts_join(arena, &catalog->unreadable, ", "));
    return arena_format(
        arena, "the server has no resource type \"%s\"%s%s", catalog->type, doubt,
        spelling_suggest_several(arena, &names, catalog->type, "; see `kubectl api-resources`"));
}

static void conclude(struct catalog *catalog)
{
    FOR_EACH(version, &catalog->versions)
        FOR_EACH(resource, &version->resources)
            LIST_APPEND(catalog->arena, &catalog->resources, *resource);
    const struct resource *found = resources_match(&catalog->resources, catalog->type, true);
    catalog->on_found(found, found ? NULL : explain_absence(catalog), catalog->context);
}

static void ask_next_version(struct catalog *catalog);

static void note_unreadable(struct catalog *catalog, const char *group, const char *version)
{
    texts_add(catalog->arena, &catalog->unreadable,
              arena_format(catalog->arena, "%s/%s", group, version));
}

static void on_version(const struct api_reply *reply, void *context)
{
    struct catalog_version *version = context;
    struct catalog *catalog = version->catalog;
    if (reply->failure)
        note_unreadable(catalog, version->group, version->version);
    add_resources(catalog->arena, &version->resources, version->group, version->version,
                  reply->object);
    if (++catalog->answered == catalog->versions.count)
        conclude(catalog);
    else
        ask_next_version(catalog);
}

static void ask_next_version(struct catalog *catalog)
{
    if (catalog->asked == catalog->versions.count)
        return;
    struct catalog_version *version = &catalog->versions.items[catalog->asked++];
    /* One aggregated server that hangs must leave time for the rest. */
    struct api_request request = {
        .path = version_path(catalog->arena, version->group, version->version),
        .timeout_ms = catalog->timeout_ms / 3,
        .on_reply = on_version,
        .context = version};
    api_send(&catalog->api, &request, &version->call);
}

static void add_group(struct catalog *catalog, const json_t *group)
{
    struct arena *arena = catalog->arena;
    const char *aggregated_name = json_text_at(group, "metadata.name");
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(json_at(group, "versions"), index, entry) {
        const char *version = json_text_at(entry, "version");
        if (text_equal(json_text_at(entry, "freshness"), "Stale"))
            note_unreadable(catalog, aggregated_name, version);
        if (*aggregated_name)
            add_resources(arena, &catalog->resources, aggregated_name, version, entry);
        else
            LIST_APPEND(arena, &catalog->versions,
                        {.catalog = catalog,
                         .group = arena_copy(arena, json_text_at(group, "name")),
                         .version = arena_copy(arena, version)});
    }
}

static void on_groups(const struct api_reply *reply, void *context)
{
    struct catalog *catalog = context;
    if (reply->failure) {
        catalog->on_found(NULL, reply->failure, catalog->context);
        return;
    }
    const json_t *items = json_at(reply->object, "items");
    size_t index = 0;
    json_t *group = NULL;
    json_array_foreach(items ? items : json_at(reply->object, "groups"), index, group)
        add_group(catalog, group);
    for (int lane = 0; lane < CATALOG_LANES; lane++)
        ask_next_version(catalog);
    if (catalog->versions.count == 0)
        conclude(catalog);
}

/* The core group comes first, and most questions end there. */
static void on_core(const struct api_reply *reply, void *context)
{
    struct catalog *catalog = context;
    add_resources(catalog->arena, &catalog->resources, "", "v1", reply->object);
    const struct resource *found = resources_match(&catalog->resources, catalog->type, false);
    if (found || reply->failure || catalog->resources.count == 0) {
        const char *failure =
            reply->failure ? reply->failure : "the answer is not a Kubernetes API's";
        catalog->on_found(found, found ? NULL : failure, catalog->context);
        return;
    }
    struct api_request request = {.path = "/apis",
                                  .accept =
                                      AGGREGATED("v2") AGGREGATED("v2beta1") "application/json",
                                  .timeout_ms = catalog->timeout_ms,
                                  .on_reply = on_groups,
                                  .context = catalog};
    api_send(&catalog->api, &request, &catalog->call);
}

void catalog_find(struct catalog *catalog)
{
    struct api_request request = {.path = "/api/v1",
                                  .timeout_ms = catalog->timeout_ms,
                                  .on_reply = on_core,
                                  .context = catalog};
    api_send(&catalog->api, &request, &catalog->call);
}

void catalog_cancel(struct catalog *catalog)
{
    api_cancel(&catalog->call);
    FOR_EACH(version, &catalog->versions)
        api_cancel(&version->call);
}
