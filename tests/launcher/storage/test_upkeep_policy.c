#include "launcher/storage/upkeep_policy.h"
#include "tests/support/unit.h"

/* Sizes are in MiB, and the quota is 1,000. `done` has c for compacted and d for defragmented. */
static struct upkeep_facts facts_of(int64_t size, int64_t in_use, bool is_full, int64_t disk,
                                    const char *done)
{
    return (struct upkeep_facts){.status = {.size_bytes = size << 20,
                                            .in_use_bytes = in_use << 20,
                                            .quota_bytes = 1000 << 20,
                                            .is_full = is_full},
                                 .is_embedded = true,
                                 .disk_free_bytes = disk << 20,
                                 .has_compacted = strchr(done, 'c'),
                                 .has_defragmented = strchr(done, 'd')};
}

TEST(each_state_has_its_task_and_its_words)
{
    static const struct {
        int size;
        int in_use;
        bool is_full;
        int disk;
        const char *done;
        enum etcd_task task;
        const char *words; /* of the problem, or else of the warning */
    } rows[] = {
        {150, 60, false, 5000, "", ETCD_READ_STATUS, NULL},
        {500, 300, false, 5000, "", ETCD_READ_STATUS, NULL},
        {500, 200, false, 5000, "", ETCD_DEFRAGMENT, NULL},
        {500, 200, false, 5000, "d", ETCD_READ_STATUS, NULL},
        {500, 200, false, 200, "", ETCD_READ_STATUS, NULL},
        {500, 500, false, 50, "", ETCD_READ_STATUS, "disk is nearly full"},
        {799, 799, false, 5000, "", ETCD_READ_STATUS, NULL},
        {801, 700, false, 5000, "", ETCD_READ_STATUS, "past 80%"},
        {801, 500, false, 5000, "", ETCD_DEFRAGMENT, "past 80%"},
        {1000, 1000, true, 5000, "", ETCD_COMPACT, "making room"},
        {1000, 100, true, 5000, "c", ETCD_DEFRAGMENT, "making room"},
        {1000, 100, true, 100, "c", ETCD_READ_STATUS, "its disk is full"},
        {940, 940, true, 5000, "cd", ETCD_DISARM, "making room"},
        {960, 960, true, 5000, "cd", ETCD_READ_STATUS, "live data fills 960.0 MiB"},
        {100, 100, true, 5000, "", ETCD_DISARM, "making room"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct upkeep_facts facts =
            facts_of(rows[i].size, rows[i].in_use, rows[i].is_full, rows[i].disk, rows[i].done);
        const char *problem = upkeep_policy_problem(&arena, &facts);
        const char *words = problem ? problem : upkeep_policy_warning(&arena, &facts);
        if (upkeep_policy_next(&facts) != rows[i].task || !problem == rows[i].is_full ||
            !words != !rows[i].words || (words && !strstr(words, rows[i].words)))
            fail_msg("row %zu gave task %d: %s", i, upkeep_policy_next(&facts), words);
    }
}

TEST(an_external_or_corrupt_etcd_is_left_alone)
{
    AUTO_ARENA struct arena arena = {0};
    struct upkeep_facts facts = facts_of(1000, 100, true, 5000, "");
    facts.is_embedded = false;
    assert_int_equal(upkeep_policy_next(&facts), ETCD_READ_STATUS);
    assert_contains(upkeep_policy_problem(&arena, &facts), "with etcdctl");
    facts.is_embedded = facts.status.is_corrupt = true;
    assert_int_equal(upkeep_policy_next(&facts), ETCD_READ_STATUS);
    assert_contains(upkeep_policy_problem(&arena, &facts), "CORRUPT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_has_its_task_and_its_words),
        cmocka_unit_test(an_external_or_corrupt_etcd_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
