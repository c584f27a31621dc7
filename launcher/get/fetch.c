#include "launcher/get/fetch.h"

#include "lib/base/json.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/credential_plugin.h"
#include "lib/kube/listing.h"

#include <limits.h>

#define KARMADA_CLUSTERS "/apis/cluster.karmada.io/v1alpha1/clusters"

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
    struct catalog catalog;
    struct listing listing;
};

static struct job *begin(struct fetch *fetch, struct get_source *source, const char *awaited)
{
    struct job *job = arena_alloc(fetch->arena, sizeof *job);
    *job = (struct job){.fetch = fetch, .source = source, .awaited = awaited};
    job->listing = (struct listing){.loop = fetch->loop,
                                    .api = {fetch->http, &source->access.peer},
                                    .timeout_ms = fetch->timeout_ms,
                                    .context = job};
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
    catalog_cancel(&job->catalog);
    listing_stop(&job->listing);
    fetch->open_jobs--;
}

static void on_page(json_t *page, void *context)
{
    const struct job *job = context;
    json_array_append(job->source->pages, page);
}

static void on_listed(const struct api_reply *last, void *context)
{
    struct job *job = context;
    struct get_source *source = job->source;
    bool is_first_failure = !source->failure;
    if (last->failure)
        json_array_clear(source->pages);
    end(job, last->failure);
    source->lacks_object =
        is_first_failure && last->status == 404 &&
        text_equal(json_text_at(last->object, "details.name"), job->fetch->query.name) &&
        text_equal(json_text_at(last->object, "details.kind"), source->resource->plural);
}

static void on_found(const struct resource *resource, const char *failure, void *context)
{
    struct job *job = context;
    const struct fetch *fetch = job->fetch;
    const struct query *query = &fetch->query;
    if (!resource) {
        end(job, failure);
        return;
    }
    const char *namespace = query->namespace ? query->namespace : job->source->access.namespace;
    job->source->resource = resource;
    if (resource->is_namespaced && !query->all_namespaces)
        job->source->namespace = namespace ? namespace : "default";
    job->listing.path =
        resource_path(fetch->arena, resource, job->source->namespace, fetch->query.name);
    job->listing.label = query->selector;
    job->listing.accept = fetch->query.as_table ? LISTING_AS_TABLE : NULL;
    job->listing.on_page = on_page;
    job->listing.on_end = on_listed;
    listing_start(&job->listing);
}

static void ask(struct fetch *fetch, struct get_source *source)
{
    struct job *job = begin(fetch, source, "no answer");
    job->catalog = (struct catalog){.arena = fetch->arena,
                                    .api = job->listing.api,
                                    .type = fetch->query.type,
                                    .timeout_ms = fetch->timeout_ms,
                                    .on_found = on_found,
                                    .context = job};
    catalog_find(&job->catalog);
}

static void on_members(json_t *page, void *context)
{
    struct fetch *fetch = ((struct job *)context)->fetch;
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

static void on_members_listed(const struct api_reply *last, void *context)
{
    struct job *job = context;
    struct fetch *fetch = job->fetch;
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
    job->listing.on_page = on_members;
    job->listing.on_end = on_members_listed;
    listing_start(&job->listing);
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
        if ((*job)->listing.on_page == on_page)
            json_array_clear((*job)->source->pages);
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
