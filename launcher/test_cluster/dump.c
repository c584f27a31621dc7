#include "launcher/test_cluster/dump.h"

#include "lib/base/clock.h"
#include "lib/base/emit.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/kube/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    REQUEST_TIMEOUT_MS = 10000,
    DUMP_TIMEOUT_MS = 60000,
};

struct dump {
    const struct http_peer *admin;
    int fd;
    int64_t deadline_ms;
    int write_failure; /* the first errno */
};

static void put(struct dump *dump, const char *text)
{
    if (dump->write_failure == 0 && !file_write_all(dump->fd, text, strlen(text)))
        dump->write_failure = errno;
}

/* A new object, or NULL. */
static json_t *fetch(struct dump *dump, const char *path)
{
    struct api_request request = {.path = path, .timeout_ms = REQUEST_TIMEOUT_MS};
    json_t *object = NULL;
    struct error err;
    if (clock_now_ms() > dump->deadline_ms)
        error_write(&err, "not asked for, as the dump has taken too long");
    else if (api_fetch(dump->admin, request, &object, &err))
        return object;
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *problem = text_printable(arena_format(&arena, "%s: %s", path, err.text));
    put(dump, arena_format(&arena, "# %s\n", problem));
    return NULL;
}

/* Adds a collection's objects to the array, each with the kind that a list leaves out. */
static void list(struct dump *dump, const char *path, json_t *objects)
{
    AUTO_ARENA struct arena arena = {0};
    const char *continuation = "";
    do {
        json_auto_t *page = fetch(dump, arena_format(&arena, "%s?limit=500&continue=%s", path,
                                                     api_escape(&arena, continuation)));
        const char *kind = json_text_at(page, "kind");
        size_t length = strlen(kind) - (text_ends(kind, "List") ? strlen("List") : 0);
        size_t index = 0;
        json_t *item = NULL;
        json_array_foreach(json_at(page, "items"), index, item) {
            json_t *object = json_pack("{s:s, s:s%}", "apiVersion",
                                       json_text_at(page, "apiVersion"), "kind", kind, length);
            json_object_update(object, item);
            json_array_append_new(objects, object);
        }
        continuation = arena_copy(&arena, json_text_at(page, "metadata.continue"));
    } while (*continuation);
}

static void put_object(struct dump *dump, json_t *object)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *metadata = json_at(object, "metadata");
    json_object_del(metadata, "managedFields");
    /* kubectl and other tools keep a copy of the whole object in an annotation. */
    if (text_equal(json_text_at(object, "apiVersion"), "v1") &&
        text_equal(json_text_at(object, "kind"), "Secret")) {
        json_object_del(object, "data");
        json_object_del(metadata, "annotations");
    }
    put(dump, "---\n");
    put(dump, emit_json(&arena, object));
}

static bool finish(const struct dump *dump, struct error *err)
{
    errno = dump->write_failure;
    return dump->write_failure == 0 || error_system(err, "write the cluster's objects");
}

static int compare_ages(const void *left, const void *right)
{
    int64_t gap = object_version(*(json_t *const *)left) - object_version(*(json_t *const *)right);
    return (gap > 0) - (gap < 0);
}

bool dump_events(const struct http_peer *admin, int fd, struct error *err)
{
    struct dump dump = {admin, fd, clock_now_ms() + DUMP_TIMEOUT_MS, 0};
    json_auto_t *events = json_array();
    list(&dump, "/api/v1/events", events);
    size_t count = json_array_size(events);
    AUTO_FREE json_t **sorted = memory_alloc((count + 1) * sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(events, i);
    qsort(sorted, count, sizeof(json_t *), compare_ages);
    for (size_t i = 0; i < count; i++)
        put_object(&dump, sorted[i]);
    return finish(&dump, err);
}

/* To list componentstatuses, the server would dial the usual ports of its companions. */
static bool is_stored(const char *path, const json_t *resource)
{
    const char *name = json_text_at(resource, "name");
    bool is_built_in = text_equal(path, "/api/v1") || text_after(path, "/apis/events.k8s.io/");
    return json_array_has_text(json_at(resource, "verbs"), "list") && !strchr(name, '/') &&
           !(is_built_in && (text_equal(name, "events") || text_equal(name, "componentstatuses")));
}

static void dump_version(struct dump *dump, const char *path, json_t *done)
{
    json_auto_t *discovery = fetch(dump, path);
    size_t index = 0;
    json_t *resource = NULL;
    json_array_foreach(json_at(discovery, "resources"), index, resource) {
        const char *name = json_text_at(resource, "name");
        if (!is_stored(path, resource) || json_object_get(done, name))
            continue;
        json_object_set(done, name, json_true());
        AUTO_FREE char *collection = memory_format("%s/%s", path, name);
        json_auto_t *objects = json_array();
        list(dump, collection, objects);
        for (size_t i = 0; i < json_array_size(objects); i++)
            put_object(dump, json_array_get(objects, i));
    }
}

bool dump_objects(const struct http_peer *admin, int fd, struct error *err)
{
    struct dump dump = {admin, fd, clock_now_ms() + DUMP_TIMEOUT_MS, 0};
    json_auto_t *done = json_object();
    dump_version(&dump, "/api/v1", done);
    json_auto_t *apis = fetch(&dump, "/apis");
    size_t index = 0;
    json_t *group = NULL;
    json_array_foreach(json_at(apis, "groups"), index, group) {
        /* They are in order of preference, and not each has every resource. */
        const json_t *versions = json_at(group, "versions");
        json_object_clear(done);
        for (size_t i = 0; i < json_array_size(versions); i++) {
            AUTO_FREE char *path = memory_format(
                "/apis/%s", json_text_at(json_array_get(versions, i), "groupVersion"));
            dump_version(&dump, path, done);
        }
    }
    return finish(&dump, err);
}
