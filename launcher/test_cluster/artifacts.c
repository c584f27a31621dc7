#include "launcher/test_cluster/artifacts.h"

#include "lib/base/clock.h"
#include "lib/base/emit.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/kube/discovery.h"
#include "lib/kube/listing.h"
#include "lib/kube/object.h"
#include "lib/net/http.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REQUEST_TIMEOUT_MS = 10000,
    DUMP_TIMEOUT_MS = 60000,
};

enum artifact {
    ARTIFACT_LOG,
    ARTIFACT_AUDIT,
    ARTIFACT_EVENTS,
    ARTIFACT_OBJECTS,
    ARTIFACT_COUNT,
};

static const char *const names[ARTIFACT_COUNT] = {"cluster.log", "audit.log", "events.yaml",
                                                  "objects.yaml"};

bool artifacts_check_folder(const char *folder, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *nearest = file_nearest(&arena, path_absolute(&arena, folder));
    return (file_is_folder(nearest) && access(nearest, W_OK | X_OK) == 0) ||
           error_set(err, "--artifacts %s: %s is not a folder that you can write to; name another",
                     folder, nearest);
}

/* A policy of the user's may log what is sent and received. With an audit log on standard output,
 * its events are in the cluster's log too, and one may begin in the middle of another line. */
static char *redact(const char *line)
{
    static const char *const secret[] = {"secrets", "serviceaccounts", "tokenreviews"};
    const char *start = strstr(line, "{\"kind\":\"Event\",\"apiVersion\":\"audit.k8s.io/");
    if (!start)
        return memory_copy_text(line);
    json_auto_t *event = json_decode(start, strlen(start));
    for (size_t i = 0; i < COUNT_OF(secret); i++) {
        if (text_equal(json_text_at(event, "objectRef.resource"), secret[i])) {
            json_object_del(event, "requestObject");
            json_object_del(event, "responseObject");
        }
    }
    AUTO_FREE char *text = json_dumps(event, JSON_COMPACT); /* NULL if it is half written */
    return memory_format("%.*s%s\n", (int)(start - line), line, text ? text : "");
}

/* Takes over `source`, which may be -1 for an empty log. */
static bool copy_log(int source, int fd, const char *name, struct error *err)
{
    FILE *log = source < 0 ? NULL : memory_check(fdopen(source, "r"));
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    bool is_written = true;
    while (log && is_written && getline(&line, &capacity, log) > 0) {
        AUTO_FREE char *redacted = redact(line);
        is_written =
            file_write_all(fd, redacted, strlen(redacted)) || error_system(err, "write %s", name);
    }
    if (log)
        fclose(log);
    return is_written;
}

/* Objects as YAML documents. A collection that cannot be read becomes a comment that says why. */
struct dump {
    struct event_base *loop;
    struct api api;
    bool is_waiting;
    const char *subject; /* of the request under way */
    json_t *answer;
    int fd;
    int64_t deadline_ms;
    int write_failure; /* the first errno */
};

static void put(struct dump *dump, const char *text)
{
    if (dump->write_failure == 0 && !file_write_all(dump->fd, text, strlen(text)))
        dump->write_failure = errno;
}

static void put_problem(struct dump *dump, const char *subject, const char *problem)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *printable = text_printable(arena_format(&arena, "%s: %s", subject, problem));
    put(dump, arena_format(&arena, "# %s\n", printable));
}

static void on_reply(const struct api_reply *reply, void *context)
{
    struct dump *dump = context;
    dump->is_waiting = false;
    if (reply->failure)
        put_problem(dump, dump->subject, reply->failure);
    else
        dump->answer = json_incref(reply->object);
}

/* Waits for the reply to what has just been asked. Returns a new reference, or NULL. */
static json_t *await(struct dump *dump, const char *subject)
{
    dump->subject = subject;
    dump->is_waiting = true;
    while (dump->is_waiting)
        event_base_loop(dump->loop, EVLOOP_ONCE);
    return STEAL(dump->answer);
}

/* Adds a collection's objects to the array. */
static void list(struct dump *dump, const char *path, json_t *objects)
{
    CLEANUP(listing_reset)
    struct listing listing = {.api = dump->api,
                              .path = path,
                              .timeout_ms = REQUEST_TIMEOUT_MS,
                              .on_page = on_reply,
                              .context = dump};
    do {
        if (clock_now_ms() > dump->deadline_ms) {
            put_problem(dump, path, "not asked for, as the dump has taken too long");
            return;
        }
        listing_ask(&listing);
        json_auto_t *page = await(dump, path);
        if (!page)
            return;
        listing_add_items(page, objects);
    } while (listing.continuation);
}

static void put_object(struct dump *dump, json_t *object)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *metadata = json_at(object, "metadata");
    /* kubectl and other tools keep a copy of the whole object in an annotation. */
    if (text_equal(json_text_at(object, "apiVersion"), "v1") &&
        text_equal(json_text_at(object, "kind"), "Secret")) {
        json_object_del(object, "data");
        json_object_del(metadata, "annotations");
    }
    put(dump, "---\n");
    put(dump, emit_json(&arena, object));
}

static int compare_ages(const void *left, const void *right)
{
    int64_t gap = object_version(*(json_t *const *)left) - object_version(*(json_t *const *)right);
    return (gap > 0) - (gap < 0);
}

/* The oldest first. */
static void put_events(struct dump *dump)
{
    json_auto_t *events = json_array();
    list(dump, "/api/v1/events", events);
    size_t count = json_array_size(events);
    AUTO_FREE json_t **sorted = memory_alloc((count + 1) * sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(events, i);
    qsort(sorted, count, sizeof(json_t *), compare_ages);
    for (size_t i = 0; i < count; i++)
        put_object(dump, sorted[i]);
}

/* To list componentstatuses, the server would dial the usual ports of its companions. */
static bool is_stored(const struct resource *resource)
{
    bool is_built_in = *resource->group == '\0' || text_equal(resource->group, "events.k8s.io");
    return resource->can_list &&
           !(is_built_in && (text_equal(resource->plural, "events") ||
                             text_equal(resource->plural, "componentstatuses")));
}

/* Each in its preferred version. */
static void put_other_objects(struct dump *dump)
{
    AUTO_ARENA struct arena arena = {0};
    struct discovery discovery = {.arena = &arena,
                                  .api = dump->api,
                                  .timeout_ms = REQUEST_TIMEOUT_MS,
                                  .on_answer = on_reply,
                                  .context = dump};
    discovery_ask_version(&discovery, "v1");
    json_decref(await(dump, "/api/v1"));
    discovery_ask_named_groups(&discovery);
    json_decref(await(dump, "/apis"));
    FOR_EACH(version, &discovery.unreadable)
        put_problem(dump, arena_format(&arena, "/apis/%s", version->api_version), version->failure);
    FOR_EACH(resource, &discovery.resources) {
        bool is_preferred =
            resource == discovery_find_plural(&discovery, resource->group, resource->plural);
        if (!is_preferred || !is_stored(resource))
            continue;
        json_auto_t *objects = json_array();
        list(dump, resource_path(&arena, resource, NULL, NULL), objects);
        for (size_t i = 0; i < json_array_size(objects); i++)
            put_object(dump, json_array_get(objects, i));
    }
}

static bool write_dump(const struct http_peer *admin, enum artifact artifact, int fd,
                       struct error *err)
{
    struct dump dump = {.loop = memory_check(event_base_new()),
                        .api.peer = admin,
                        .fd = fd,
                        .deadline_ms = clock_now_ms() + DUMP_TIMEOUT_MS};
    bool can_ask = http_client_new(dump.loop, &dump.api.http, err);
    if (can_ask && artifact == ARTIFACT_EVENTS)
        put_events(&dump);
    else if (can_ask)
        put_other_objects(&dump);
    http_client_free(dump.api.http);
    event_base_free(dump.loop);
    errno = dump.write_failure;
    return can_ask && (dump.write_failure == 0 || error_system(err, "write the cluster's objects"));
}

static bool fill(const struct cluster_session *session, enum artifact artifact, int fd,
                 struct error *err)
{
    const char *audit = json_text_at(session->client.state, "auditLog");
    struct http_peer admin;
    if (artifact == ARTIFACT_LOG)
        return copy_log(dup(session->client.log.text), fd, names[artifact], err);
    if (artifact == ARTIFACT_AUDIT)
        return copy_log(file_is_regular(audit) && !file_is_stream(audit)
                            ? open(audit, O_RDONLY | O_CLOEXEC)
                            : -1,
                        fd, names[artifact], err);
    return cluster_session_read_admin(session, &admin, err) &&
           write_dump(&admin, artifact, fd, err);
}

bool artifacts_write(const struct cluster_session *session, const char *folder, bool is_up,
                     struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    folder = path_absolute(&arena, folder);
    if (!file_make_folders(folder, 0777, err))
        return false;
    /* The audit log may be the user's own, which the server has been writing to. */
    AUTO_FREE char *own = realpath(json_text_at(session->client.state, "auditLog"), NULL);
    for (enum artifact artifact = 0; artifact < ARTIFACT_COUNT; artifact++) {
        const char *path = path_resolve(&arena, folder, names[artifact]);
        AUTO_FREE char *real = realpath(path, NULL);
        if (!text_equal(real, own))
            unlink(path);
    }
    /* The logs come first, so that the requests for the rest are not in them. */
    for (enum artifact artifact = 0; artifact < (is_up ? ARTIFACT_COUNT : ARTIFACT_AUDIT);
         artifact++) {
        AUTO_DRAFT struct file_draft draft = {0};
        if (!file_draft_open(&arena, path_resolve(&arena, folder, names[artifact]), &draft, err) ||
            !fill(session, artifact, draft.fd, err) || !file_draft_publish(&draft, err))
            return false;
    }
    return true;
}
