#include "hooks/quota/counter.h"

#include "admission/quota/devices.h"
#include "admission/quota/pod.h"
#include "hooks/common/informer.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/kube/discovery.h"
#include "lib/kube/object.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SIZE = 100, /* a page of whole pods is most of what davit ever holds */
    REDISCOVER_MS = 1000,
    TOMBSTONE_MS = 60000, /* longer than a charge lasts */
};

struct shape {
    struct footprint footprint;
    size_t references;
    char *text;
};

/* How many objects of one shape a namespace has. */
struct tally {
    struct shape *shape;
    long long count;
};

struct object {
    struct shape *shape;
    struct shape *final_shape; /* of a pod that is being deleted, from `free_after` on */
    time_t free_after;
    int64_t version;
    char *uid;
    json_t *pod; /* the owner reference of a ResourceClaim that says it is a pod's */
    char key[];
};

struct counter {
    char *resource;
    struct counter_owner owner;
    enum counter_state state;
    struct arena discovered;
    struct discovery discovery;
    int64_t discover_at_ms; /* 0 unless discovery is to be tried again */
    char *path;
    struct collection collection;
    struct informer *informer;
    struct map objects;
    struct map leaving;     /* those with a final shape */
    struct map pods_claims; /* those with a pod */
    struct map shapes;
    struct map namespaces; /* each a map of tallies */
    json_t *tombstones[2]; /* the UIDs of deleted objects: the recent, and those before */
    int64_t tombstones_since_ms;
};

static struct shape *take_shape(struct counter *counter, const json_t *object, time_t now)
{
    struct footprint footprint = footprint_measure(counter->resource, object, now);
    AUTO_FREE char *scopes = json_dumps(footprint.scopes, JSON_COMPACT);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, scopes);
    usage_format(&footprint.usage, &text);
    struct shape *shape = map_get(&counter->shapes, text.data);
    if (shape) {
        footprint_clear(&footprint);
    } else {
        shape = memory_alloc(sizeof *shape);
        *shape = (struct shape){footprint, 0, buffer_steal(&text)};
        map_add(&counter->shapes, shape->text, shape);
    }
    shape->references++;
    return shape;
}

static void release_shape(struct counter *counter, struct shape *shape)
{
    if (!shape || --shape->references > 0)
        return;
    map_remove(&counter->shapes, shape->text);
    footprint_clear(&shape->footprint);
    free(shape->text);
    free(shape);
}

static void count(struct counter *counter, const struct object *object, long long change)
{
    AUTO_FREE char *namespace = memory_check(strndup(object->key, strcspn(object->key, "/")));
    struct map *tallies = map_get(&counter->namespaces, namespace);
    if (!tallies) {
        tallies = memory_alloc(sizeof *tallies);
        map_add(&counter->namespaces, namespace, tallies);
    }
    AUTO_FREE char *key = memory_format("%p", (void *)object->shape);
    struct tally *tally = map_get(tallies, key);
    if (!tally) {
        tally = memory_alloc(sizeof *tally);
        tally->shape = object->shape;
        map_add(tallies, key, tally);
    }
    tally->count += change;
    if (tally->count == 0)
        free(map_remove(tallies, key));
    if (map_count(tallies) == 0)
        free(map_remove(&counter->namespaces, namespace));
    if (counter->owner.on_change)
        counter->owner.on_change(namespace, counter->owner.context);
}

static void forget(struct counter *counter, struct object *object)
{
    map_remove(&counter->objects, object->key);
    map_remove(&counter->leaving, object->key);
    map_remove(&counter->pods_claims, object->key);
    json_decref(object->pod);
    count(counter, object, -1);
    release_shape(counter, object->shape);
    release_shape(counter, object->final_shape);
    free(object->uid);
    free(object);
}

static void on_change(const char *key, json_t *stored, void *context)
{
    struct counter *counter = context;
    const char *uid = json_text_at(stored, "metadata.uid");
    struct object *object = map_get(&counter->objects, key);
    if (object && !text_equal(object->uid, uid))
        json_object_set(counter->tombstones[0], object->uid, json_true());
    if (object)
        forget(counter, object);
    if (!stored)
        return;
    object = memory_alloc(sizeof *object + strlen(key) + 1);
    memcpy(object->key, key, strlen(key) + 1);
    object->uid = memory_copy_text(uid);
    object->version = object_version(stored);
    object->shape = take_shape(counter, stored, time(NULL));
    object->free_after = text_equal(counter->resource, "pods") ? pod_free_after(stored) : 0;
    if (object->free_after) {
        object->final_shape = take_shape(counter, stored, object->free_after + 1);
        map_add(&counter->leaving, key, object);
    }
    if (text_equal(counter->resource, DEVICE_CLAIMS))
        object->pod = json_incref((json_t *)devices_find_pod(stored));
    if (object->pod)
        map_add(&counter->pods_claims, key, object);
    map_add(&counter->objects, key, object);
    count(counter, object, 1);
}

static void set_state(struct counter *counter, enum counter_state state)
{
    counter->discover_at_ms = state == COUNTER_SYNCED ? 0 : clock_now_ms() + REDISCOVER_MS;
    if (counter->state != state) {
        counter->state = state;
        counter->owner.on_change(NULL, counter->owner.context);
    }
}

/* A failing watch may mean that its version of the API is gone, so discovery is asked again. */
static void on_health(const char *failure, void *counter)
{
    set_state(counter, failure ? COUNTER_FAILING : COUNTER_SYNCED);
}

static void forget_all(struct counter *counter)
{
    struct object *object = NULL;
    hook_release(counter->owner.hook, STEAL(counter->informer));
    MAP_EACH(object, &counter->objects)
        forget(counter, object);
    memory_set_text(&counter->path, NULL);
}

/* The resource is named as "pods" or "deployments.apps". */
static const char *group_of(const struct counter *counter)
{
    const char *dot = strchr(counter->resource, '.');
    return dot ? dot + 1 : "";
}

static void on_discovered(const struct api_reply *reply, void *context)
{
    struct counter *counter = context;
    struct arena *arena = &counter->discovered;
    const char *plural = arena_slice(arena, counter->resource, strcspn(counter->resource, "."));
    const struct resource *found =
        discovery_find_plural(&counter->discovery, group_of(counter), plural);
    const char *path = found ? resource_path(arena, found, NULL, NULL) : NULL;
    if (!found && discovery_has_gaps(&counter->discovery, reply)) {
        set_state(counter, counter->state == COUNTER_SYNCED ? COUNTER_SYNCED : COUNTER_FAILING);
    } else if (!found || !found->is_namespaced || !found->can_watch) {
        forget_all(counter);
        set_state(counter, found ? COUNTER_UNCOUNTABLE : COUNTER_ABSENT);
    } else if (!text_equal(path, counter->path)) {
        set_state(counter, COUNTER_PENDING);
        forget_all(counter);
        memory_set_text(&counter->path, path);
        counter->collection.watch =
            (struct watch_spec){.path = counter->path,
                                .must_exist = true,
                                .metadata_only = !footprint_needs_spec(counter->resource),
                                .page_size = PAGE_SIZE};
        struct subscriber subscriber = {.on_change = on_change,
                                        .on_health = on_health,
                                        .context = counter,
                                        .is_optional = true};
        counter->informer = informer_start(counter->owner.hook, &counter->collection, subscriber);
    }
}

static void discover(struct counter *counter)
{
    counter->discover_at_ms = 0;
    discovery_cancel(&counter->discovery);
    arena_clear(&counter->discovered);
    counter->discovery = (struct discovery){.arena = &counter->discovered,
                                            .api = counter->owner.hook->context->api,
                                            .on_answer = on_discovered,
                                            .context = counter};
    discovery_ask_group(&counter->discovery, group_of(counter));
}

struct counter *counter_start(const char *resource, struct counter_owner owner)
{
    struct counter *counter = memory_alloc(sizeof *counter);
    counter->resource = memory_copy_text(resource);
    counter->owner = owner;
    counter->tombstones[0] = json_object();
    counter->tombstones_since_ms = clock_now_ms();
    discover(counter);
    return counter;
}

void counter_stop(void *value)
{
    struct counter *counter = value;
    counter->owner.on_change = NULL;
    discovery_cancel(&counter->discovery);
    arena_clear(&counter->discovered);
    forget_all(counter);
    json_decref(counter->tombstones[0]);
    json_decref(counter->tombstones[1]);
    free(counter->resource);
    free(counter);
}

const char *counter_resource(const struct counter *counter)
{
    return counter->resource;
}

enum counter_state counter_state(const struct counter *counter)
{
    return counter ? counter->state : COUNTER_PENDING;
}

static void add_limited(const struct usage *more, long long times, const struct quota_spec *spec,
                        struct usage *usage)
{
    FOR_EACH(amount, more)
        if (usage_find(&spec->hard, amount->name))
            quantity_add(usage_open(usage, amount->name), amount->quantity, times);
}

static void add_extended(const struct counter *counter, const struct shape *claim,
                         const struct usage *of_pod, long long times, const struct quota_spec *spec,
                         struct usage *usage)
{
    AUTO_USAGE struct usage extended =
        devices_as_extended(&claim->footprint.usage, counter->owner.classes, of_pod);
    add_limited(&extended, times, spec, usage);
}

/* What a pod asks for has been counted with the pod, and so is taken off one of its claims. */
static void discount_pods(const struct counter *counter, const char *namespace,
                          const struct quota_spec *spec, struct usage *usage)
{
    const struct counter *pods = map_get(counter->owner.counters, "pods");
    json_auto_t *discounted = json_object();
    const struct object *claim = NULL;
    MAP_EACH(claim, &counter->pods_claims) {
        if (!pods || !text_after(text_after(claim->key, namespace), "/") ||
            !quota_covers(spec, &claim->shape->footprint))
            continue;
        AUTO_FREE char *key = memory_format("%s/%s", namespace, json_text_at(claim->pod, "name"));
        const struct object *pod = map_get(&pods->objects, key);
        if (!pod || !text_equal(pod->uid, json_text_at(claim->pod, "uid")) ||
            json_object_get(discounted, key))
            continue;
        json_object_set(discounted, key, json_true());
        add_extended(counter, claim->shape, NULL, -1, spec, usage);
        add_extended(counter, claim->shape, &pod->shape->footprint.usage, 1, spec, usage);
    }
}

void counter_add_usage(const struct counter *counter, const char *namespace,
                       const struct quota_spec *spec, struct usage *usage)
{
    const struct map *tallies = map_get(&counter->namespaces, namespace);
    const struct tally *tally = NULL;
    bool has_devices = text_equal(counter->resource, DEVICE_CLAIMS);
    if (!tallies)
        return;
    MAP_EACH(tally, tallies) {
        if (!quota_covers(spec, &tally->shape->footprint))
            continue;
        add_limited(&tally->shape->footprint.usage, tally->count, spec, usage);
        if (has_devices)
            add_extended(counter, tally->shape, NULL, tally->count, spec, usage);
    }
    if (has_devices)
        discount_pods(counter, namespace, spec, usage);
}

enum charge_state counter_find_charge(const struct counter *counter, const char *charge_key,
                                      const json_t *charge)
{
    AUTO_FREE char *uid = memory_check(strndup(charge_key, strcspn(charge_key, "/")));
    if (json_object_get(counter->tombstones[0], uid) ||
        json_object_get(counter->tombstones[1], uid))
        return CHARGE_DELETED;
    AUTO_FREE char *key =
        memory_format("%s/%s", json_text_at(charge, "namespace"), json_text_at(charge, "name"));
    const struct object *object = map_get(&counter->objects, key);
    /* If a later version is another write's, then the charged one can no longer land. */
    int64_t replaced = 0;
    text_parse_integer(text_after(charge_key + strlen(uid), "/"), &replaced);
    return object && text_equal(object->uid, uid) && object->version > replaced ? CHARGE_COUNTED
                                                                                : CHARGE_UNSEEN;
}

bool counter_covers_charge(const struct counter *counter, const struct quota_spec *spec,
                           const json_t *charge)
{
    AUTO_FREE char *key =
        memory_format("%s/%s", json_text_at(charge, "namespace"), json_text_at(charge, "name"));
    const struct object *object = map_get(&counter->objects, key);
    AUTO_USAGE struct usage charged = {0};
    if (!object || !quota_covers(spec, &object->shape->footprint))
        return false;
    usage_add_json(&charged, json_at(charge, "usage"));
    FOR_EACH(amount, &charged) {
        const struct quantity *counted = usage_find(&object->shape->footprint.usage, amount->name);
        if (!counted || counted->nanos < amount->quantity.nanos)
            return false;
    }
    return true;
}

void counter_tick(struct counter *counter)
{
    struct object *object = NULL;
    int64_t now_ms = clock_now_ms();
    MAP_EACH(object, &counter->leaving) {
        if (time(NULL) <= object->free_after)
            continue;
        map_remove(&counter->leaving, object->key);
        count(counter, object, -1);
        release_shape(counter, object->shape);
        object->shape = STEAL(object->final_shape);
        count(counter, object, 1);
    }
    if (now_ms - counter->tombstones_since_ms > TOMBSTONE_MS) {
        json_decref(counter->tombstones[1]);
        counter->tombstones[1] = counter->tombstones[0];
        counter->tombstones[0] = json_object();
        counter->tombstones_since_ms = now_ms;
    }
    if (counter->discover_at_ms != 0 && now_ms >= counter->discover_at_ms)
        discover(counter);
}
