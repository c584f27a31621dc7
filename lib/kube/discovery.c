#include "lib/kube/discovery.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

#define AGGREGATED(version)                                                                        \
    "application/json;g=apidiscovery.k8s.io;v=" version ";as=APIGroupDiscoveryList,"

enum {
    MAX_REQUESTS_AT_ONCE = 8
};

/* Without aggregated discovery, each version takes a request of its own. */
struct version_request {
    struct discovery *discovery;
    const char *api_version;
    struct resources resources;
    struct api_call call;
};

const char *discovery_version_path(struct arena *arena, const char *api_version)
{
    size_t length = strcspn(api_version, "/");
    const char *first = api_escape(arena, arena_slice(arena, api_version, length));
    if (api_version[length] == '\0')
        return arena_format(arena, "/api/%s", first);
    return arena_format(arena, "/apis/%s/%s", first, api_escape(arena, api_version + length + 1));
}

const char *resource_path(struct arena *arena, const struct resource *resource,
                          const char *namespace, const char *name)
{
    const char *path = discovery_version_path(arena, resource->api_version);
    if (namespace && resource->is_namespaced)
        path = arena_format(arena, "%s/namespaces/%s", path, api_escape(arena, namespace));
    path = arena_format(arena, "%s/%s", path, api_escape(arena, resource->plural));
    return name ? arena_format(arena, "%s/%s", path, api_escape(arena, name)) : path;
}

/* Reads a version's resources in either form of discovery. */
static void add_resources(struct arena *arena, struct resources *resources, const char *api_version,
                          const json_t *list)
{
    const char *slash = strchr(api_version, '/');
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(json_at(list, "resources"), index, entry) {
        bool is_aggregated = json_at(entry, "resource") != NULL;
        struct resource resource = {
            .api_version = api_version,
            .group = slash ? arena_slice(arena, api_version, (size_t)(slash - api_version)) : "",
            .version = slash ? slash + 1 : api_version,
            .plural = arena_copy(arena, json_text_at(entry, is_aggregated ? "resource" : "name")),
            .singular = arena_copy(
                arena, json_text_at(entry, is_aggregated ? "singularResource" : "singularName")),
            .kind = arena_copy(arena,
                               json_text_at(entry, is_aggregated ? "responseKind.kind" : "kind")),
            .short_names = json_to_texts(arena, json_at(entry, "shortNames")),
            .is_namespaced = json_is_true(json_at(entry, "namespaced")) ||
                             text_equal(json_text_at(entry, "scope"), "Namespaced"),
            .can_list = json_array_has_text(json_at(entry, "verbs"), "list"),
            .can_watch = json_array_has_text(json_at(entry, "verbs"), "watch"),
        };
        FOR_EACH(name, &resource.short_names)
            *name = arena_copy(arena, *name);
        if (!strchr(resource.plural, '/'))
            LIST_APPEND(arena, resources, resource);
    }
}

void discovery_add_version(struct discovery *discovery, const char *api_version, const json_t *list)
{
    add_resources(discovery->arena, &discovery->resources, api_version, list);
}

bool discovery_has_gaps(const struct discovery *discovery, const struct api_reply *reply)
{
    FOR_EACH(version, &discovery->unreadable)
        if (version->status != 404)
            return true;
    return reply->failure && reply->status != 404;
}

static void ask(struct discovery *discovery, struct api_request request)
{
    discovery_cancel(discovery);
    request.timeout_ms = discovery->timeout_ms;
    request.context = discovery;
    api_send(&discovery->api, &request, &discovery->call);
}

static void on_version(const struct api_reply *reply, void *context)
{
    struct discovery *discovery = context;
    discovery_add_version(discovery, discovery->api_version, reply->object);
    discovery->on_answer(reply, discovery->context);
}

void discovery_ask_version(struct discovery *discovery, const char *api_version)
{
    discovery->api_version = arena_copy(discovery->arena, api_version);
    ask(discovery,
        (struct api_request){.path = discovery_version_path(discovery->arena, api_version),
                             .on_reply = on_version});
}

static void carry_on(struct discovery *discovery);

static void on_listed_version(const struct api_reply *reply, void *context)
{
    struct version_request *request = context;
    struct discovery *discovery = request->discovery;
    struct arena *arena = discovery->arena;
    if (reply->failure)
        LIST_APPEND(arena, &discovery->unreadable,
                    {request->api_version, arena_copy(arena, reply->failure), reply->status});
    add_resources(arena, &request->resources, request->api_version, reply->object);
    discovery->answered++;
    carry_on(discovery);
}

static void carry_on(struct discovery *discovery)
{
    while (discovery->sent < discovery->requests.count &&
           discovery->sent - discovery->answered < MAX_REQUESTS_AT_ONCE) {
        struct version_request *next = &discovery->requests.items[discovery->sent++];
        /* One aggregated server that hangs must leave time for the rest. */
        struct api_request request = {
            .path = discovery_version_path(discovery->arena, next->api_version),
            .timeout_ms = discovery->timeout_ms / 3,
            .on_reply = on_listed_version,
            .context = next};
        api_send(&discovery->api, &request, &next->call);
    }
    if (discovery->answered < discovery->requests.count)
        return;
    FOR_EACH(request, &discovery->requests)
        FOR_EACH(resource, &request->resources)
            LIST_APPEND(discovery->arena, &discovery->resources, *resource);
    discovery->on_answer(&(struct api_reply){.status = 200}, discovery->context);
}

static void add_group(struct discovery *discovery, const json_t *group)
{
    struct arena *arena = discovery->arena;
    bool is_aggregated = *json_text_at(group, "metadata.name") != '\0';
    const char *name = json_text_at(group, is_aggregated ? "metadata.name" : "name");
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach(json_at(group, "versions"), index, entry) {
        const char *api_version =
            arena_format(arena, "%s/%s", name, json_text_at(entry, "version"));
        if (text_equal(json_text_at(entry, "freshness"), "Stale"))
            LIST_APPEND(arena, &discovery->unreadable,
                        {api_version, "its aggregated server does not answer", 503});
        if (is_aggregated)
            add_resources(arena, &discovery->resources, api_version, entry);
        else
            LIST_APPEND(arena, &discovery->requests,
                        {.discovery = discovery, .api_version = api_version});
    }
}

/* The answer is one group, or a list of them in either form. */
static void on_groups(const struct api_reply *reply, void *context)
{
    struct discovery *discovery = context;
    if (reply->failure) {
        discovery->on_answer(reply, discovery->context);
        return;
    }
    const json_t *items = json_at(reply->object, "items");
    size_t index = 0;
    json_t *group = NULL;
    add_group(discovery, reply->object);
    json_array_foreach(items ? items : json_at(reply->object, "groups"), index, group)
        add_group(discovery, group);
    carry_on(discovery);
}

void discovery_ask_group(struct discovery *discovery, const char *group)
{
    if (*group == '\0') {
        discovery_ask_version(discovery, "v1");
        return;
    }
    struct arena *arena = discovery->arena;
    const char *path = arena_format(arena, "/apis/%s", api_escape(arena, group));
    ask(discovery, (struct api_request){.path = path, .on_reply = on_groups});
}

void discovery_ask_named_groups(struct discovery *discovery)
{
    const char *accept = AGGREGATED("v2") AGGREGATED("v2beta1") "application/json";
    ask(discovery, (struct api_request){.path = "/apis", .accept = accept, .on_reply = on_groups});
}

void discovery_cancel(struct discovery *discovery)
{
    api_cancel(&discovery->call);
    FOR_EACH(request, &discovery->requests)
        api_cancel(&request->call);
    discovery->requests.items = NULL;
    discovery->requests.count = 0;
    discovery->sent = 0;
    discovery->answered = 0;
}

const struct resource *discovery_find_kind(const struct discovery *discovery,
                                           const char *api_version, const char *kind)
{
    FOR_EACH(resource, &discovery->resources)
        if (text_equal(resource->api_version, api_version) && text_equal(resource->kind, kind))
            return resource;
    return NULL;
}

const struct resource *discovery_find_plural(const struct discovery *discovery, const char *group,
                                             const char *plural)
{
    FOR_EACH(resource, &discovery->resources)
        if (text_equal(resource->group, group) && text_equal(resource->plural, plural))
            return resource;
    return NULL;
}
