#include "launcher/get/fetch.h"

#include "lib/base/json.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/credential_plugin.h"
#include "lib/kube/listing.h"

#include <limits.h>
#include <string.h>

#define KARMADA_CLUSTERS "/apis/cluster.karmada.io/v1alpha1/clusters"

enum {
    MAX_WAITS = 5
};

struct fetch {
    struct arena *arena;
    struct query query;
    struct sources *sources;
    struct event_base *loop;
    struct http_client *http;
    int timeout_ms;
    struct {
        struct job **items;
        size_t count;
    } jobs;
    size_t open_jobs;
    struct texts members;
};

/* One line of requests to one source: for its objects, or for a hub's members. */
struct job {
    struct fetch *fetch;
    struct get_source *source;
    const char *awaited; /* NULL once it has ended */
    struct credential_plugin plugin;
    struct discovery discovery;
    struct listing listing;
    json_t *pages;
    void (*on_listed)(struct job *job, const struct api_reply *last);
    struct event *timer;
    int waits;
};

struct get_source *sources_add(struct arena *arena, struct sources *sources, const char *name)
{
    struct get_source *source = arena_alloc(arena, sizeof *source);
    source->name = name;
    source->pages = json_array();
    LIST_APPEND(arena, sources, source);
    return source;
}

void sources_clear(struct sources *sources)
{
    FOR_EACH(source, sources)
        json_decref((*source)->pages);
    *sources = (struct sources){0};
}

static void on_page_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct job *job = context;
    listing_ask(&job->listing);
}

static void on_page(const struct api_reply *reply, void *context)
{
    struct job *job = context;
    if (!reply->failure)
        json_array_append(job->pages, reply->object);
    if (reply->status == 429 && reply->retry_after_ms > 0 && job->waits++ < MAX_WAITS)
        timer_set(job->timer, reply->retry_after_ms);
    else if (!reply->failure && job->listing.continuation)
        listing_ask(&job->listing);
    else
        job->on_listed(job, reply);
}

static struct job *begin(struct fetch *fetch, struct get_source *source, const char *awaited)
{
    struct job *job = arena_alloc(fetch->arena, sizeof *job);
    *job = (struct job){.fetch = fetch, .source = source, .awaited = awaited};
    job->listing = (struct listing){.api = {fetch->http, &source->access.peer},
                                    .timeout_ms = fetch->timeout_ms,
                                    .on_page = on_page,
                                    .context = job};
    job->pages = json_array();
    job->timer = memory_check(evtimer_new(fetch->loop, on_page_due, job));
    LIST_APPEND(fetch->arena, &fetch->jobs, job);
    fetch->open_jobs++;
    return job;
}

static void end(struct job *job, const char *failure)
{
    struct fetch *fetch = job->fetch;
    if (failure && (!job->source->failure || job->source->lacks_object)) {
        job->source->failure = arena_copy(fetch->arena, failure);
        job->source->lacks_object = false;
    }
    job->awaited = NULL;
    credential_plugin_stop(&job->plugin);
    discovery_cancel(&job->discovery);
    listing_reset(&job->listing);
    timer_free(&job->timer);
    json_decref(STEAL(job->pages));
    fetch->open_jobs--;
}

static void on_objects_listed(struct job *job, const struct api_reply *last)
{
    struct get_source *source = job->source;
    bool is_first_failure = !source->failure;
    if (!last->failure)
        json_array_extend(source->pages, job->pages);
    end(job, last->failure);
    source->lacks_object =
        is_first_failure && last->status == 404 &&
        text_equal(json_text_at(last->object, "details.name"), job->fetch->query.name) &&
        text_equal(json_text_at(last->object, "details.kind"), source->resource->plural);
}

static void list_objects(struct job *job, const struct resource *resource)
{
    const struct fetch *fetch = job->fetch;
    const struct query *query = &fetch->query;
    const char *namespace = query->namespace ? query->namespace : job->source->access.namespace;
    job->source->resource = resource;
    if (resource->is_namespaced && !query->all_namespaces)
        job->source->namespace = namespace ? namespace : "default";
    job->listing.path =
        resource_path(fetch->arena, resource, job->source->namespace, fetch->query.name);
    job->listing.label = query->selector;
    job->listing.accept = fetch->query.as_table ? LISTING_AS_TABLE : NULL;
    job->on_listed = on_objects_listed;
    listing_ask(&job->listing);
}

/* `qualifier` is a group, its first labels, or a version and a group. */
static bool is_in(const struct resource *resource, const char *qualifier)
{
    const char *rest = text_after(resource->group, qualifier);
    return *qualifier == '\0' || (rest && (*rest == '\0' || *rest == '.')) ||
           text_equal(text_after(text_after(qualifier, resource->version), "."), resource->group);
}

/* The resource that a person means by "po", "Pod" or "deploy.v1.apps", as in kubectl, or NULL. A
 * full name in any group outranks a short one. */
static const struct resource *match_type(const struct resources *resources, const char *type,
                                         bool allows_short)
{
    AUTO_ARENA struct arena arena = {0};
    char *name = text_lower(&arena, type);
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

static const char *explain_absence(const struct discovery *discovery, const char *type)
{
    struct arena *arena = discovery->arena;
    struct texts names = {0};
    FOR_EACH(resource, &discovery->resources) {
        const char *group = strchr(type, '.') ? resource->group : "";
        texts_add(arena, &names,
                  arena_format(arena, "%s%s%s", resource->plural, *group ? "." : "", group));
        FOR_EACH(name, &resource->short_names)
            texts_add(arena, &names, *name);
    }
    struct texts unreadable = {0};
    FOR_EACH(version, &discovery->unreadable)
        texts_add(arena, &unreadable, version->api_version);
    const char *doubt = unreadable.count == 0
                            ? ""
                            : arena_format(arena, ", unless it is in %.200s, which did not answer",
                                           texts_join(arena, &unreadable, ", "));
    return arena_format(
        arena, "the server has no resource type \"%s\"%s%s", type, doubt,
        spelling_suggest_several(arena, &names, type, "; see `kubectl api-resources`"));
}

static void on_named_groups(const struct api_reply *reply, void *context)
{
    struct job *job = context;
    const char *type = job->fetch->query.type;
    const struct resource *found = match_type(&job->discovery.resources, type, true);
    if (reply->failure)
        end(job, reply->failure);
    else if (found)
        list_objects(job, found);
    else
        end(job, explain_absence(&job->discovery, type));
}

/* The core group comes first, and most questions end there. */
static void on_core_group(const struct api_reply *reply, void *context)
{
    struct job *job = context;
    const struct resources *resources = &job->discovery.resources;
    const struct resource *found = match_type(resources, job->fetch->query.type, false);
    if (found) {
        list_objects(job, found);
    } else if (reply->failure || resources->count == 0) {
        end(job, reply->failure ? reply->failure : "the answer is not a Kubernetes API's");
    } else {
        job->discovery.on_answer = on_named_groups;
        discovery_ask_named_groups(&job->discovery);
    }
}

static void ask(struct fetch *fetch, struct get_source *source)
{
    struct job *job = begin(fetch, source, "no answer");
    job->discovery = (struct discovery){.arena = fetch->arena,
                                        .api = job->listing.api,
                                        .timeout_ms = fetch->timeout_ms,
                                        .on_answer = on_core_group,
                                        .context = job};
    discovery_ask_version(&job->discovery, "v1");
}

static void add_members(struct fetch *fetch, const json_t *page)
{
    size_t index = 0;
    json_t *member = NULL;
    json_array_foreach(json_at(page, "items"), index, member)
        texts_add(fetch->arena, &fetch->members,
                  arena_copy(fetch->arena, json_text_at(member, "metadata.name")));
}

/* Push or pull, a member is reached through the hub, and with the hub's credential. */
static void ask_member(struct fetch *fetch, const struct get_source *hub, const char *name)
{
    struct arena *arena = fetch->arena;
    struct get_source *member = sources_add(arena, fetch->sources, name);
    if (!texts_has(&fetch->members, name)) {
        member->failure = arena_format(arena, "%s has no member of this name%s", hub->name,
                                       spelling_suggest_several(arena, &fetch->members, name, ""));
        return;
    }
    member->access = hub->access;
    member->access.peer.url = arena_format(arena, "%s" KARMADA_CLUSTERS "/%s/proxy",
                                           hub->access.peer.url, api_escape(arena, name));
    ask(fetch, member);
}

static void on_members_listed(struct job *job, const struct api_reply *last)
{
    struct fetch *fetch = job->fetch;
    for (size_t i = 0; i < json_array_size(job->pages); i++)
        add_members(fetch, json_array_get(job->pages, i));
    const char *failure =
        last->status == 404
            ? "it has no clusters.cluster.karmada.io; is it a Karmada control plane?"
            : last->failure;
    end(job, failure ? arena_format(fetch->arena, "list its members: %s", failure) : NULL);
    if (failure)
        return;
    texts_sort(&fetch->members);
    struct texts chosen = fetch->query.members.count > 0 ? fetch->query.members : fetch->members;
    FOR_EACH(name, &chosen)
        ask_member(fetch, job->source, *name);
}

static void query_source(struct fetch *fetch, struct get_source *source)
{
    enum scope scope = fetch->query.scope;
    if (scope != SCOPE_MEMBERS)
        ask(fetch, source);
    if (scope != SCOPE_MEMBERS && scope != SCOPE_ALL)
        return;
    struct job *job = begin(fetch, source, "no list of its members");
    job->listing.path = KARMADA_CLUSTERS;
    job->on_listed = on_members_listed;
    listing_ask(&job->listing);
}

static void on_credential(const char *failure, void *context)
{
    struct job *job = context;
    end(job, failure);
    if (!failure)
        query_source(job->fetch, job->source);
}

static void start(struct fetch *fetch, struct get_source *source)
{
    struct error err;
    if (!source->access.plugin) {
        query_source(fetch, source);
        return;
    }
    struct job *job = begin(fetch, source, "no credential from its plugin");
    job->plugin = (struct credential_plugin){
        .arena = fetch->arena, .target = &source->access, .on_end = on_credential, .context = job};
    if (!credential_plugin_start(&job->plugin, fetch->loop, &err))
        end(job, err.text);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct fetch *fetch = context;
    FOR_EACH(job, &fetch->jobs) {
        if (!(*job)->awaited)
            continue;
        end(*job, arena_format(fetch->arena, "%s within --timeout, %g s", (*job)->awaited,
                               (double)fetch->query.timeout_ms / 1000));
    }
}

static void run(struct fetch *fetch)
{
    struct event *deadline = memory_check(evtimer_new(fetch->loop, on_deadline, fetch));
    if (fetch->query.timeout_ms > 0)
        timer_set(deadline, fetch->query.timeout_ms);
    FOR_EACH(source, fetch->sources)
        if (!(*source)->failure)
            start(fetch, *source);
    while (fetch->open_jobs > 0)
        event_base_loop(fetch->loop, EVLOOP_ONCE);
    event_free(deadline);
}

bool fetch_run(struct arena *arena, struct query query, struct sources *sources, struct error *err)
{
    /* A little over, so that it is the fetch's own deadline that ends a request. */
    int timeout_ms = query.timeout_ms > 0 ? (int)query.timeout_ms + 500 : INT_MAX;
    struct fetch fetch = {.arena = arena,
                          .query = query,
                          .sources = sources,
                          .loop = memory_check(event_base_new()),
                          .timeout_ms = timeout_ms};
    bool can_ask = http_client_new(fetch.loop, &fetch.http, err);
    if (can_ask)
        run(&fetch);
    http_client_free(fetch.http);
    event_base_free(fetch.loop);
    return can_ask;
}
