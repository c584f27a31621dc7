#include "launcher/get/fetch.h"

#include "launcher/get/targets.h"
#include "lib/base/json.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "lib/kube/credential_plugin.h"
#include "lib/kube/listing.h"

#include <limits.h>

#define KARMADA_CLUSTERS "/apis/cluster.karmada.io/v1alpha1/clusters"

struct survey {
    struct arena *arena;
    const struct options *options;
    struct query query;
    struct sources *sources;
    struct event_base *loop;
    struct http_client *http;
    int timeout_ms;
    struct {
        struct errand **items;
        size_t count;
    } errands;
    size_t open_errands;
    struct texts members;
};

/* One line of requests to one source: for its objects, or for a hub's members. */
struct errand {
    struct survey *survey;
    struct view_source *source;
    const char *awaited; /* NULL once it has ended */
    struct credential_plugin plugin;
    struct catalog catalog;
    struct listing listing;
};

static struct errand *begin(struct survey *survey, struct view_source *source, const char *awaited)
{
    struct errand *errand = arena_alloc(survey->arena, sizeof *errand);
    *errand = (struct errand){.survey = survey, .source = source, .awaited = awaited};
    errand->listing = (struct listing){.loop = survey->loop,
                                       .api = {survey->http, &source->access.peer},
                                       .timeout_ms = survey->timeout_ms,
                                       .context = errand};
    LIST_APPEND(survey->arena, &survey->errands, errand);
    survey->open_errands++;
    return errand;
}

static void end(struct errand *errand, const char *failure)
{
    struct survey *survey = errand->survey;
    if (failure && (!errand->source->failure || errand->source->lacks_object)) {
        errand->source->failure = arena_copy(survey->arena, failure);
        errand->source->lacks_object = false;
    }
    errand->awaited = NULL;
    credential_plugin_stop(&errand->plugin);
    catalog_cancel(&errand->catalog);
    listing_stop(&errand->listing);
    survey->open_errands--;
}

static void on_page(json_t *page, void *context)
{
    const struct errand *errand = context;
    json_array_append(errand->source->pages, page);
}

static void on_listed(const struct api_reply *last, void *context)
{
    struct errand *errand = context;
    struct view_source *source = errand->source;
    bool is_first_failure = !source->failure;
    if (last->failure)
        json_array_clear(source->pages);
    end(errand, last->failure);
    source->lacks_object =
        is_first_failure && last->status == 404 &&
        text_equal(json_text_at(last->object, "details.name"), errand->survey->query.name) &&
        text_equal(json_text_at(last->object, "details.kind"), source->resource->plural);
}

static void on_found(const struct resource *resource, const char *failure, void *context)
{
    struct errand *errand = context;
    const struct survey *survey = errand->survey;
    const struct options *options = survey->options;
    if (!resource) {
        end(errand, failure);
        return;
    }
    const char *space = options->space ? options->space : errand->source->access.space;
    errand->source->resource = resource;
    errand->source->space = options->all_namespaces || !resource->is_namespaced ? NULL
                            : space                                             ? space
                                                                                : "default";
    errand->listing.path =
        resource_path(survey->arena, resource, errand->source->space, survey->query.name);
    errand->listing.label = options->selector;
    errand->listing.accept = survey->query.as_table ? LISTING_AS_TABLE : NULL;
    errand->listing.on_page = on_page;
    errand->listing.on_end = on_listed;
    listing_start(&errand->listing);
}

static void ask(struct survey *survey, struct view_source *source)
{
    struct errand *errand = begin(survey, source, "no answer");
    errand->catalog = (struct catalog){.arena = survey->arena,
                                       .api = errand->listing.api,
                                       .type = survey->query.type,
                                       .timeout_ms = survey->timeout_ms,
                                       .on_found = on_found,
                                       .context = errand};
    catalog_find(&errand->catalog);
}

static void on_members(json_t *page, void *context)
{
    struct survey *survey = ((struct errand *)context)->survey;
    size_t index = 0;
    json_t *member = NULL;
    json_array_foreach(json_at(page, "items"), index, member)
        texts_add(survey->arena, &survey->members,
                  arena_copy(survey->arena, json_text_at(member, "metadata.name")));
}

/* Push or pull, a member is reached through the hub, and with the hub's credential. */
static void ask_member(struct survey *survey, const struct view_source *hub, const char *name)
{
    struct arena *arena = survey->arena;
    struct view_source *member = sources_add(arena, survey->sources, name);
    if (!texts_has(&survey->members, name)) {
        member->failure = arena_format(arena, "%s has no member of this name%s", hub->name,
                                       spelling_suggest_several(arena, &survey->members, name, ""));
        return;
    }
    member->access = hub->access;
    member->access.peer.url = arena_format(arena, "%s" KARMADA_CLUSTERS "/%s/proxy",
                                           hub->access.peer.url, api_escape(arena, name));
    ask(survey, member);
}

static void on_members_listed(const struct api_reply *last, void *context)
{
    struct errand *errand = context;
    struct survey *survey = errand->survey;
    const char *failure =
        last->status == 404
            ? "it has no clusters.cluster.karmada.io; is it a Karmada control plane?"
            : last->failure;
    end(errand, failure ? arena_format(survey->arena, "list its members: %s", failure) : NULL);
    if (failure)
        return;
    texts_sort(&survey->members);
    struct texts chosen = survey->options->clusters.count > 0
                              ? choice_names(survey->arena, survey->options)
                              : survey->members;
    FOR_EACH(name, &chosen)
        ask_member(survey, errand->source, *name);
}

static void set_out(struct survey *survey, struct view_source *source)
{
    enum scope scope = survey->options->scope;
    if (scope != SCOPE_MEMBERS)
        ask(survey, source);
    if (scope != SCOPE_MEMBERS && scope != SCOPE_ALL)
        return;
    struct errand *errand = begin(survey, source, "no list of its members");
    errand->listing.path = KARMADA_CLUSTERS;
    errand->listing.on_page = on_members;
    errand->listing.on_end = on_members_listed;
    listing_start(&errand->listing);
}

static void on_credential(const char *failure, void *context)
{
    struct errand *errand = context;
    end(errand, failure);
    if (!failure)
        set_out(errand->survey, errand->source);
}

static void start(struct survey *survey, struct view_source *source)
{
    struct error err;
    if (!source->access.plugin) {
        set_out(survey, source);
        return;
    }
    struct errand *errand = begin(survey, source, "no credential from its plugin");
    errand->plugin = (struct credential_plugin){.arena = survey->arena,
                                                .target = &source->access,
                                                .on_end = on_credential,
                                                .context = errand};
    if (!credential_plugin_start(&errand->plugin, survey->loop, &err))
        end(errand, err.text);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct survey *survey = context;
    FOR_EACH(errand, &survey->errands) {
        if (!(*errand)->awaited)
            continue;
        if ((*errand)->listing.on_page == on_page)
            json_array_clear((*errand)->source->pages);
        end(*errand, arena_format(survey->arena, "%s within --timeout, %g s", (*errand)->awaited,
                                  (double)survey->options->view_timeout_ms / 1000));
    }
}

static void run(struct survey *survey)
{
    struct event *deadline = memory_check(evtimer_new(survey->loop, on_deadline, survey));
    if (survey->options->view_timeout_ms > 0)
        timer_set(deadline, survey->options->view_timeout_ms);
    FOR_EACH(source, survey->sources)
        if (!(*source)->failure)
            start(survey, *source);
    while (survey->open_errands > 0)
        event_base_loop(survey->loop, EVLOOP_ONCE);
    event_free(deadline);
}

bool survey_run(struct arena *arena, const struct options *options, struct query query,
                struct sources *sources, struct error *err)
{
    /* A little over, so that it is the survey's own deadline that ends a request. */
    int timeout_ms = options->view_timeout_ms > 0 ? (int)options->view_timeout_ms + 500 : INT_MAX;
    struct survey survey = {.arena = arena,
                            .options = options,
                            .query = query,
                            .sources = sources,
                            .loop = memory_check(event_base_new()),
                            .timeout_ms = timeout_ms};
    bool can_ask = http_client_new(survey.loop, &survey.http, err);
    if (can_ask)
        run(&survey);
    http_client_free(survey.http);
    event_base_free(survey.loop);
    return can_ask;
}
