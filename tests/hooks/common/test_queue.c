/* Each key is a script: a letter for what its task does each time that it runs. */
#include "hooks/common/queue.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "tests/support/unit.h"

#include <event2/event.h>

struct bench {
    struct event_base *loop;
    struct queue *queue;
    json_t *turns; /* how many each key has had */
    struct buffer trace;
    int64_t last_ms;
};

static bool follow_script(struct task *task)
{
    struct bench *bench = task->context;
    json_int_t turn = json_integer_value(json_object_get(bench->turns, task->key));
    json_object_set_new(bench->turns, task->key, json_integer(turn + 1));
    buffer_add(&bench->trace, task->key, 1);
    bench->last_ms = clock_now_ms();
    task->has_worked = true;
    switch (task->key[turn + 1]) {
    case 'f':
        task->subject = task->key;
        return task_fail(task, "it fails");
    case 'r':
        return task_repeat(task, "a race");
    case 'p':
        return task_pause(task);
    case 's':
        return task_suspend(task);
    case 'a':
        task_again(task, 1);
        return true;
    case 'n':
        queue_add(bench->queue, task->key, 0);
        return true;
    default:
        return true;
    }
}

static void ignore(struct task *task)
{
    (void)task;
}

static void open_bench(struct bench *bench, const struct queue_type *type, const char *keys)
{
    AUTO_ARENA struct arena arena = {0};
    *bench = (struct bench){.loop = event_base_new(), .turns = json_object()};
    bench->queue = queue_new(
        type, (struct queue_owner){.loop = bench->loop, .context = bench, .on_end = ignore});
    struct texts list = texts_split(&arena, keys, " ");
    FOR_EACH(key, &list)
        queue_add(bench->queue, *key, 0);
}

static void close_bench(struct bench *bench)
{
    queue_free(bench->queue);
    event_base_free(bench->loop);
    json_decref(bench->turns);
    buffer_clear(&bench->trace);
}

TEST(keys_run_in_order_without_duplicates_until_they_are_done)
{
    static const struct {
        const char *keys;
        const char *trace;
        int parallel;
        bool stays_busy;
    } cases[] = {
        {"1 2 1 3 2", "123", 1, false}, {"1r 2", "121", 1, false}, {"1rr", "111", 1, false},
        {"1ff", "111", 1, false},       {"1p 2", "12", 1, false},  {"1a 2", "121", 1, false},
        {"1n 2", "121", 1, false},      {"1s 2", "1", 1, true},    {"1s 2 3s 4", "123", 2, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct queue_type type = {.reconcile = follow_script, .parallel = cases[i].parallel};
        struct bench bench;
        open_bench(&bench, &type, cases[i].keys);
        event_base_dispatch(bench.loop);
        assert_string_equal(buffer_text(&bench.trace), cases[i].trace);
        assert_int_equal(queue_is_busy(bench.queue), cases[i].stays_busy);
        assert_null(queue_failure(bench.queue));
        close_bench(&bench);
    }
}

TEST(a_failure_is_shown_until_its_key_succeeds)
{
    struct queue_type type = {.reconcile = follow_script};
    struct bench bench;
    open_bench(&bench, &type, "1frs");
    while (!queue_failure(bench.queue))
        event_base_loop(bench.loop, EVLOOP_ONCE);
    event_base_dispatch(bench.loop);
    assert_string_equal(queue_failure(bench.queue), "1frs: it fails");
    task_resume(queue_task(bench.queue, "1frs"));
    event_base_dispatch(bench.loop);
    assert_null(queue_failure(bench.queue));
    close_bench(&bench);
}

TEST(a_retry_gives_way_and_never_keeps_the_queue_busy)
{
    struct queue_type type = {.reconcile = follow_script, .parallel = 2};
    struct bench bench;
    open_bench(&bench, &type, "1ars 2s 3s");
    event_base_dispatch(bench.loop);
    queue_add(bench.queue, "4", 0);
    task_resume(queue_task(bench.queue, "2s"));
    event_base_dispatch(bench.loop);
    assert_string_equal(buffer_text(&bench.trace), "1232411");
    assert_true(queue_is_busy(bench.queue));
    task_resume(queue_task(bench.queue, "3s"));
    event_base_dispatch(bench.loop);
    assert_true(queue_task(bench.queue, "1ars") && !queue_is_busy(bench.queue));
    close_bench(&bench);
}

TEST(only_hastening_brings_a_key_forward)
{
    struct queue_type type = {.reconcile = follow_script};
    struct bench bench;
    open_bench(&bench, &type, "");
    queue_add(bench.queue, "1", 3600000);
    queue_add(bench.queue, "2", 3600000);
    queue_add(bench.queue, "1", 0);
    queue_hasten(bench.queue, "2", 0);
    while (queue_is_busy(bench.queue))
        event_base_loop(bench.loop, EVLOOP_ONCE);
    assert_string_equal(buffer_text(&bench.trace), "2");
    close_bench(&bench);
}

TEST(no_task_starts_within_a_gap)
{
    static const struct queue_type types[] = {{.reconcile = follow_script, .gap_ms = 20},
                                              {.reconcile = follow_script, .key_gap_ms = 20}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct bench bench;
        int64_t start_ms = clock_now_ms();
        open_bench(&bench, &types[i], i == 0 ? "1 2 3" : "1nn");
        event_base_dispatch(bench.loop);
        assert_true(bench.trace.length == 3 && bench.last_ms - start_ms >= 40);
        close_bench(&bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_run_in_order_without_duplicates_until_they_are_done),
        cmocka_unit_test(a_failure_is_shown_until_its_key_succeeds),
        cmocka_unit_test(a_retry_gives_way_and_never_keeps_the_queue_busy),
        cmocka_unit_test(only_hastening_brings_a_key_forward),
        cmocka_unit_test(no_task_starts_within_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
