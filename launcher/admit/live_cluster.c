#include "launcher/admit/live_cluster.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/discovery.h"
#include "lib/kube/listing.h"

#include <event2/event.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 30000,
    MAX_OPEN_REQUESTS = 3, /* each needs a connection, whose handshake costs more than a request */
    MAX_ROUNDS = 5,        /* for a server that says to try again */
};

bool live_cluster_open(const struct http_peer *admin, struct live_cluster *cluster,
                       struct error *err)
{
    cluster->loop = memory_check(event_base_new());
    cluster->api.peer = admin;
    return http_client_new(cluster->loop, &cluster->api.http, err);
}

void live_cluster_close(struct live_cluster *cluster)
{
    http_client_free(cluster->api.http);
    if (cluster->loop)
        event_base_free(cluster->loop);
}

static void wait_until_at_most(const struct live_cluster *cluster, size_t open_requests)
{
    while (cluster->open_requests > open_requests)
        event_base_loop(cluster->loop, EVLOOP_ONCE);
}

struct collector {
    struct live_cluster *cluster;
    struct listing listing;
    json_t *objects;
    char *failure;
};

static void on_page(const struct api_reply *reply, void *context)
{
    struct collector *collector = context;
    if (reply->failure && reply->status != 404)
        collector->failure = memory_copy_text(reply->failure);
    listing_add_items(reply->object, collector->objects);
    if (!reply->failure && collector->listing.continuation)
        listing_ask(&collector->listing);
    else
        collector->cluster->open_requests--;
}

bool live_cluster_list(struct live_cluster *cluster, const struct known_kind *kinds, size_t count,
                       json_t *objects, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct collector *all = arena_alloc(&arena, count * sizeof *all);
    bool is_read = true;
    for (size_t i = 0; i < count; i++) {
        struct resource resource = {kinds[i].api_version, .plural = kinds[i].resource};
        const char *path = resource_path(&arena, &resource, NULL, NULL);
        all[i] =
            (struct collector){cluster,
                               {cluster->api, path, .label = cluster->label,
                                .timeout_ms = TIMEOUT_MS, .on_page = on_page, .context = &all[i]},
                               .objects = json_array()};
        wait_until_at_most(cluster, MAX_OPEN_REQUESTS - 1);
        cluster->open_requests++;
        listing_ask(&all[i].listing);
    }
    wait_until_at_most(cluster, 0);
    for (size_t i = 0; i < count; i++) {
        if (all[i].failure)
            is_read = error_set(err, "list %s: %s", kinds[i].resource, all[i].failure);
        json_array_extend(objects, all[i].objects);
        json_decref(all[i].objects);
        free(all[i].failure);
        listing_reset(&all[i].listing);
    }
    return is_read;
}

static void on_tried(const struct api_reply *reply, void *context)
{
    struct dry_run *run = context;
    const char *message = json_text_at(reply->object, "message");
    run->status = reply->status;
    run->failure =
        reply->failure ? arena_copy(run->arena, *message ? message : reply->failure) : NULL;
    run->cluster->open_requests--;
}

static void start(struct dry_run *run)
{
    struct arena *arena = run->arena;
    const char *namespace = api_escape(arena, json_text_at(run->pod, "metadata.namespace"));
    const char *identity = arena_format(
        arena, "Impersonate-User: system:serviceaccount:kube-system:%s", run->controller);
    struct api_request request = {
        .method = "POST",
        .path = arena_format(arena, "/api/v1/namespaces/%s/pods?dryRun=All", namespace),
        .fields = texts_of(arena, identity),
        .body = run->pod,
        .timeout_ms = TIMEOUT_MS,
        .on_reply = on_tried,
        .context = run};
    wait_until_at_most(run->cluster, MAX_OPEN_REQUESTS - 1);
    run->cluster->open_requests++;
    api_send(&run->cluster->api, &request, &run->call);
}

void live_cluster_try(struct arena *arena, struct live_cluster *cluster, struct dry_run *runs,
                      size_t count)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        bool has_paused = false;
        for (struct dry_run *run = runs; run < runs + count; run++) {
            if (round > 0 && run->status != 429)
                continue;
            if (round > 0 && !has_paused)
                sleep(1);
            has_paused = true;
            run->cluster = cluster;
            run->arena = arena;
            start(run);
        }
        wait_until_at_most(cluster, 0);
    }
}
