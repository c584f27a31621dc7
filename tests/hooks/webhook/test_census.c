#include "hooks/webhook/census.h"
#include "lib/base/json.h"
#include "tests/support/json_text.h"

enum {
    HOUR = 1800 /* in renewals */
};

static void renew(struct census *census, const char *id, bool has_server_lease, int time)
{
    json_auto_t *lease =
        census_make_lease(&(struct census){.has_server_lease = has_server_lease}, 1);
    json_object_set_new(json_at(lease, "spec"), "renewTime", json_integer(time));
    census_note_replica(census, id, lease, true);
}

TEST(a_replica_is_gone_only_an_hour_after_its_server_may_have_served)
{
    static const struct {
        bool has_server_lease;
        int server_stops; /* at this renewal of ours, where its davit stops at the first */
        int now;
        enum replica_state state;
    } cases[] = {
        {true, 0, 7, REPLICA_ALIVE},
        {true, 0, 8, REPLICA_SILENT},
        {true, 0, HOUR - 1, REPLICA_SILENT},
        {true, 0, HOUR + 20, REPLICA_GONE},
        {true, 9 * HOUR, 3 * HOUR, REPLICA_SILENT},
        {true, HOUR, 2 * HOUR - 1, REPLICA_SILENT},
        {true, HOUR, 2 * HOUR + 20, REPLICA_GONE},
        {false, 0, HOUR - 1, REPLICA_SILENT},
        {false, 0, HOUR + 20, REPLICA_LOST},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct census census = {.has_server_lease = true};
        renew(&census, "stalled", cases[i].has_server_lease, 0);
        for (int time = 0; time < cases[i].now; time++) {
            renew(&census, "healthy", true, time);
            if (time % 5 == 0) {
                census_note_server(&census, "ours", 100000 + time * 2000);
                census_note_server(&census, "theirs", 100000 + time * 2000);
            }
            if (time % 5 == 2 && time < cases[i].server_stops)
                census_note_server(&census, "ours", 100000 + time * 2000); /* on our host */
            census_note_own_renewal(&census);
        }
        assert_int_equal(census_check(&census, "stalled"), cases[i].state);
        assert_int_equal(census_check(&census, "healthy"), REPLICA_ALIVE);
        census_clear(&census);
    }
}

TEST(only_a_renewal_shows_life_and_one_without_a_port_is_of_an_earlier_release)
{
    struct census census = {0};
    json_auto_t *listed = parse_json("{'spec': {'renewTime': 1}}");
    json_auto_t *edited = parse_json("{'spec': {'renewTime': 1, 'leaseDurationSeconds': 1}}");
    json_auto_t *renewed = parse_json("{'spec': {'renewTime': 2}}");
    assert_false(census_note_replica(&census, "a", listed, false));
    assert_false(census_note_replica(&census, "a", edited, true));
    assert_false(census_has_earlier_release(&census));
    assert_true(census_note_replica(&census, "a", renewed, true));
    assert_true(census_has_earlier_release(&census));
    renew(&census, "a", true, 3);
    assert_false(census_has_earlier_release(&census));
    census_clear(&census);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replica_is_gone_only_an_hour_after_its_server_may_have_served),
        cmocka_unit_test(only_a_renewal_shows_life_and_one_without_a_port_is_of_an_earlier_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
