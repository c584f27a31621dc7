/* The pool's arithmetic, and replicas that share the record though their views lag. */
#include "hooks/allocation/record.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"
#include "tests/support/unit.h"

#include <inttypes.h>

enum {
    REPLICAS = 3,
    BLOCKS = 6,
    NAMES = 9,
    STEPS = 30000,
};

TEST(each_block_has_the_level_that_openshift_gives_it)
{
    static const struct {
        const char *range;
        int64_t block;
        const char *level;
    } cases[] = {
        {"s0:/2", 0, "s0:c1,c0"}, {"s0:/2", 1, "s0:c3,c2"},
        {"s0:/2", 2, "s0:c5,c0"}, {"s0:/2", 99999, "s0:c1000,c495"},
        {"s0/1,20", 3, "s0:c15"}, {"s0:c9/3", 1, "s0:c9,c4,c2,c0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct id_pool pool = id_pool_default;
        struct id_ranges taken = {0};
        struct error err;
        assert_true(id_pool_parse_levels(&arena, cases[i].range, &pool, &err));
        assert_string_equal(id_pool_format_level(&arena, &pool, cases[i].block), cases[i].level);
        json_auto_t *annotations = json_pack("{s:s}", MCS_ANNOTATION, cases[i].level);
        id_pool_find_taken(&arena, &pool, annotations, &taken);
        assert_true(taken.count == 1 && id_ranges_have(&taken, cases[i].block));
    }
    assert_int_equal(id_pool_count(&id_pool_default), 100000);
}

struct replica {
    struct allocation_view view;
    size_t seen;     /* of the events */
    int64_t lap;     /* for which it has listed */
    json_t *patches; /* that it is slow to send, as [name, patch] */
};

struct world {
    struct id_pool pool;
    json_t *namespaces;
    json_t *events; /* [name, object or null] */
    json_t *record;
    struct replica replicas[REPLICAS];
    int given;
};

static void write_namespace(struct world *world, const char *name, const char *uid,
                            json_t *annotations)
{
    json_t *version = json_sprintf("%zu", json_array_size(world->events) + 1);
    json_auto_t *object =
        json_pack("{s:{s:s, s:O, s:o, s:O*}}", "metadata", "name", name, "uid", version,
                  "resourceVersion", version, "annotations", annotations);
    if (uid)
        json_object_set_new(json_at(object, "metadata"), "uid", json_string(uid));
    json_array_append_new(world->events, json_pack("[s, O]", name, object));
    json_object_set(world->namespaces, name, object);
}

static void catch_up(const struct world *world, struct replica *replica, size_t count)
{
    for (; count > 0 && replica->seen < json_array_size(world->events); count--) {
        const json_t *event = json_array_get(world->events, replica->seen++);
        const char *name = json_string_value(json_array_get(event, 0));
        const json_t *object = json_array_get(event, 1);
        namespace_state_free(map_remove(&replica->view.namespaces, name));
        if (!object)
            continue;
        map_add(&replica->view.namespaces, name, namespace_state_new(&world->pool, object));
        replica->view.version = object_version(object);
    }
}

static void run(struct world *world, struct replica *replica)
{
    size_t starved = 0;
    if (replica->lap != json_integer_value(json_at(world->record, "lap")))
        catch_up(world, replica, SIZE_MAX);
    replica->lap = json_integer_value(json_at(world->record, "lap"));
    json_auto_t *next = allocation_advance(world->record, &replica->view, &starved);
    if (allocation_is_worth_storing(world->record, next))
        json_object_update(world->record, next);
    const char *uid = NULL;
    json_t *claim = NULL;
    json_object_foreach(json_at(next, "claims"), uid, claim) {
        const struct namespace_state *target = allocation_find_target(&replica->view, uid, claim);
        if (target)
            json_array_append_new(
                replica->patches,
                json_pack("[s, o]", target->name, allocation_make_patch(target, claim)));
    }
}

static const char *ids_of(const json_t *object)
{
    return json_string_value(
        json_object_get(json_at(object, "metadata.annotations"), UID_RANGE_ANNOTATION));
}

static void send_patch(struct world *world, struct replica *replica, size_t index)
{
    json_auto_t *pair = json_incref(json_array_get(replica->patches, index));
    json_array_remove(replica->patches, index);
    const char *name = json_string_value(json_array_get(pair, 0));
    const json_t *patch = json_array_get(pair, 1);
    const json_t *stored = json_object_get(world->namespaces, name);
    if (!stored || object_version(stored) != object_version(patch))
        return;
    const char *other_name = NULL;
    json_t *other = NULL;
    json_object_foreach(world->namespaces, other_name, other)
        if (text_equal(ids_of(other), ids_of(patch)))
            fail_msg("%s and %s both got %s", name, other_name, ids_of(patch));
    world->given++;
    write_namespace(world, name, json_text_at(stored, "metadata.uid"),
                    json_at(patch, "metadata.annotations"));
}

static void change_namespace(struct world *world, uint32_t *seed)
{
    AUTO_FREE char *name = memory_format("n%" PRIu32, next_random(seed) % NAMES);
    const json_t *stored = json_object_get(world->namespaces, name);
    if (stored && next_random(seed) % 2) {
        json_array_append_new(world->events, json_pack("[s]", name));
        json_object_del(world->namespaces, name);
    } else {
        write_namespace(world, name, stored ? json_text_at(stored, "metadata.uid") : NULL,
                        json_at(stored, "metadata.annotations"));
    }
}

static void assert_all_that_can_have_a_block_get_one(struct world *world)
{
    struct replica *replica = &world->replicas[0];
    for (int i = 0; i < 4; i++) {
        /* Only a newer namespace tells that one which is absent has been deleted. */
        write_namespace(
            world, "last", "last",
            json_at(json_object_get(world->namespaces, "last"), "metadata.annotations"));
        catch_up(world, replica, SIZE_MAX);
        run(world, replica);
        while (json_array_size(replica->patches) > 0)
            send_patch(world, replica, 0);
    }
    size_t with_block = 0;
    const char *name = NULL;
    json_t *object = NULL;
    json_object_foreach(world->namespaces, name, object)
        with_block += ids_of(object) != NULL;
    assert_true(with_block == BLOCKS || with_block == json_object_size(world->namespaces));
}

TEST(no_block_is_given_twice_however_late_a_replica_is)
{
    uint32_t seed = 3;
    struct world world = {id_pool_default, json_object(), json_array(), json_object(), .given = 0};
    world.pool.ids.max = id_pool_first_id(&world.pool, BLOCKS) - 1;
    for (size_t i = 0; i < REPLICAS; i++)
        world.replicas[i] = (struct replica){.view.pool = &world.pool, .patches = json_array()};
    for (int step = 1; step <= STEPS; step++) {
        struct replica *replica = &world.replicas[next_random(&seed) % REPLICAS];
        uint32_t action = next_random(&seed) % 20;
        size_t waiting = json_array_size(replica->patches);
        if (action < 3)
            change_namespace(&world, &seed);
        else if (action < 8)
            catch_up(&world, replica, next_random(&seed) % 7);
        else if (action < 12)
            run(&world, replica);
        else if (waiting > 0)
            send_patch(&world, replica, next_random(&seed) % waiting);
        if (step % 500 == 0)
            assert_all_that_can_have_a_block_get_one(&world);
    }
    assert_true(world.given > 500 && json_integer_value(json_at(world.record, "lap")) > 100);
    for (size_t i = 0; i < REPLICAS; i++) {
        map_clear(&world.replicas[i].view.namespaces, namespace_state_free);
        json_decref(world.replicas[i].patches);
    }
    json_decref(world.namespaces);
    json_decref(world.events);
    json_decref(world.record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_block_has_the_level_that_openshift_gives_it),
        cmocka_unit_test(no_block_is_given_twice_however_late_a_replica_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
