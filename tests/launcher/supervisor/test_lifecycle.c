#include "launcher/supervisor/lifecycle.h"
#include "lib/base/memory.h"
#include "tests/support/unit.h"

#include <string.h>

/* A child is written as its phase's letter, and then one for each flag that is set. */
static struct child_state child(const char *text)
{
    static const char phases[] =
        "-DRSYTK"; /* unused, down, backoff, starting, ready, terminated, killed */
    return (struct child_state){
        .phase = (enum phase)(strchr(phases, text[0]) - phases),
        .overdue = strchr(text, 'o'),
        .is_serving = strchr(text, 's'),
        .is_unhealthy = strchr(text, 'a'),
        .has_failed = strchr(text, 'c'),
        .is_outdated = strchr(text, 'x'),
    };
}

struct row {
    const char *etcd;
    const char *apiserver;
    struct lifecycle rest;
    enum action action;
    enum role role;
};

static void check(const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct lifecycle given = rows[i].rest;
        given.children[ROLE_ETCD] = child(rows[i].etcd);
        given.children[ROLE_APISERVER] = child(rows[i].apiserver);
        struct step step = lifecycle_next(&given);
        if (step.action != rows[i].action ||
            (step.action != ACTION_WAIT && step.role != rows[i].role))
            fail_msg("row %zu gave action %d for role %d", i, step.action, step.role);
    }
}

#define RUNNING .hooks = HOOKS_DONE, .hook_health = HOOK_READY
#define EARLY(health) .hooks = AFTER_ETCD, .hook_health = (health)

TEST(storage_comes_first_then_the_early_hooks_then_the_server_and_the_rest)
{
    static const struct row rows[] = {
        {"D", "D", {0}, ACTION_START, ROLE_ETCD},
        {"S", "D", {0}, ACTION_WAIT, 0},
        {"So", "D", {0}, ACTION_GIVE_UP, ROLE_ETCD},
        {"-", "D", {0}, ACTION_AWAIT_STORAGE, ROLE_APISERVER},
        {"-", "D", {.storage = STORAGE_AWAITED}, ACTION_WAIT, 0},
        {"-", "Do", {.storage = STORAGE_AWAITED}, ACTION_STOP_AWAITING, ROLE_APISERVER},
        {"-", "D", {.storage = STORAGE_UP}, ACTION_START_HOOKS, ROLE_APISERVER},
        {"Y", "D", {0}, ACTION_START_HOOKS, ROLE_APISERVER},
        {"Y", "Do", {EARLY(HOOK_PENDING)}, ACTION_WAIT, 0},
        {"Y", "D", {EARLY(HOOK_FAILING)}, ACTION_WAIT, 0},
        {"Y", "Do", {EARLY(HOOK_FAILING)}, ACTION_START, ROLE_APISERVER},
        {"Y", "D", {EARLY(HOOK_READY)}, ACTION_START, ROLE_APISERVER},
        {"Y", "S", {EARLY(HOOK_READY)}, ACTION_WAIT, 0},
        {"Y", "Ss", {EARLY(HOOK_READY)}, ACTION_START_HOOKS, ROLE_APISERVER},
        {"Y", "Ss", {.hooks = AFTER_SERVING}, ACTION_WAIT, 0},
        {"Y", "Sso", {.hooks = AFTER_SERVING}, ACTION_GIVE_UP, ROLE_APISERVER},
        {"Y", "Y", {.hooks = AFTER_SERVING}, ACTION_START_HOOKS, ROLE_APISERVER},
        {"Y", "Yo", {.hooks = AFTER_READY, .hook_health = HOOK_FAILING}, ACTION_WAIT, 0},
        {"Y", "Ya", {RUNNING}, ACTION_WAIT, 0},
        {"Y", "Y", {RUNNING}, ACTION_ANNOUNCE, ROLE_APISERVER},
        {"Y", "Y", {RUNNING, .announced = true}, ACTION_WAIT, 0},
    };
    check(rows, COUNT_OF(rows));
}

TEST(hooks_last_through_the_delay_and_etcd_stops_last)
{
    static const struct row rows[] = {
        {"Y", "Y", {GOAL_STOP, RUNNING}, ACTION_TERMINATE, ROLE_APISERVER},
        {"Y", "T", {GOAL_STOP, RUNNING, .in_delay = true}, ACTION_WAIT, 0},
        {"Y", "T", {GOAL_STOP, RUNNING}, ACTION_STOP_HOOKS, ROLE_APISERVER},
        {"Y", "To", {.goal = GOAL_STOP}, ACTION_KILL, ROLE_APISERVER},
        {"Y", "K", {.goal = GOAL_STOP}, ACTION_WAIT, 0},
        {"Y", "Ko", {.goal = GOAL_STOP}, ACTION_ABANDON, ROLE_APISERVER},
        {"Y", "D", {.goal = GOAL_STOP}, ACTION_TERMINATE, ROLE_ETCD},
        {"Y", "Ro", {.goal = GOAL_STOP}, ACTION_TERMINATE, ROLE_ETCD},
        {"Y", "T", {GOAL_KILL, RUNNING, .in_delay = true}, ACTION_KILL, ROLE_APISERVER},
        {"Y", "K", {.goal = GOAL_KILL}, ACTION_KILL, ROLE_ETCD},
        {"R", "D", {.goal = GOAL_STOP, .must_switch = true}, ACTION_EXIT, ROLE_APISERVER},
        {"-", "D", {.goal = GOAL_STOP, .storage = STORAGE_AWAITED}, ACTION_EXIT, ROLE_APISERVER},
    };
    check(rows, COUNT_OF(rows));
}

TEST(a_failed_child_is_replaced_by_itself)
{
    static const struct row rows[] = {
        {"Y", "R", {RUNNING}, ACTION_STOP_HOOKS, ROLE_APISERVER},
        {"Y", "R", {0}, ACTION_WAIT, 0},
        {"Y", "Ro", {0}, ACTION_END_BACKOFF, ROLE_APISERVER},
        {"Y", "Yc", {RUNNING}, ACTION_TERMINATE, ROLE_APISERVER},
        {"Yc", "Ya", {RUNNING}, ACTION_TERMINATE, ROLE_ETCD},
        {"Tco", "Ya", {RUNNING}, ACTION_KILL, ROLE_ETCD},
        {"Ro", "Ya", {RUNNING}, ACTION_END_BACKOFF, ROLE_ETCD},
        {"D", "Ya", {RUNNING}, ACTION_START, ROLE_ETCD},
        {"R", "Ro", {0}, ACTION_WAIT, 0},
    };
    check(rows, COUNT_OF(rows));
}

TEST(a_switch_waits_for_the_outdated_children_and_no_others)
{
    static const struct row rows[] = {
        {"Y", "Yx", {RUNNING, .must_switch = true}, ACTION_TERMINATE, ROLE_APISERVER},
        {"Yx", "Tx", {.must_switch = true}, ACTION_WAIT, 0},
        {"Yc", "Tx", {.must_switch = true}, ACTION_TERMINATE, ROLE_ETCD},
        {"D", "Tx", {.must_switch = true}, ACTION_START, ROLE_ETCD},
        {"Dx", "Tx", {.must_switch = true}, ACTION_WAIT, 0},
        {"Yx", "Dx", {.must_switch = true}, ACTION_TERMINATE, ROLE_ETCD},
        {"Y", "Dx", {EARLY(HOOK_READY), .must_switch = true}, ACTION_STOP_HOOKS, ROLE_APISERVER},
        {"Y", "Dx", {.must_switch = true}, ACTION_SWITCH, ROLE_APISERVER},
        {"Rx", "Rx", {.must_switch = true}, ACTION_SWITCH, ROLE_APISERVER},
    };
    check(rows, COUNT_OF(rows));
}

TEST(the_controllers_start_once_the_guards_hold_and_stop_before_the_server)
{
    static const struct {
        const char *apiserver;
        const char *controllers;
        struct lifecycle rest;
        enum action action;
    } cases[] = {
        {"S", "D", {EARLY(HOOK_READY)}, ACTION_WAIT},
        {"Y", "D", {.hooks = AFTER_READY, .hook_health = HOOK_FAILING}, ACTION_WAIT},
        {"Ya", "D", {RUNNING}, ACTION_WAIT},
        {"Y", "D", {.hooks = AFTER_ADMISSION, .hook_health = HOOK_READY}, ACTION_START},
        {"Y", "Y", {.hooks = AFTER_ADMISSION, .hook_health = HOOK_READY}, ACTION_WAIT},
        {"R", "Y", {0}, ACTION_WAIT},
        {"Y", "Y", {GOAL_STOP, RUNNING}, ACTION_TERMINATE},
        {"Y", "T", {GOAL_STOP, RUNNING}, ACTION_WAIT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct lifecycle given = cases[i].rest;
        given.children[ROLE_ETCD] = child("Y");
        given.children[ROLE_APISERVER] = child(cases[i].apiserver);
        given.children[ROLE_CONTROLLERS] = child(cases[i].controllers);
        struct step step = lifecycle_next(&given);
        if (step.action != cases[i].action ||
            (step.action != ACTION_WAIT && step.role != ROLE_CONTROLLERS))
            fail_msg("row %zu gave action %d for role %d", i, step.action, step.role);
    }
}

TEST(the_spare_starts_changes_places_and_is_killed_but_never_terminated)
{
    static const struct {
        const char *apiserver;
        const char *spare;
        bool is_draining;
        enum goal goal;
        enum action action;
    } cases[] = {
        {"Y", "D", false, GOAL_RUN, ACTION_START},
        {"Y", "S", false, GOAL_RUN, ACTION_WAIT},
        {"D", "S", false, GOAL_RUN, ACTION_WAIT},
        {"Y", "So", false, GOAL_RUN, ACTION_GIVE_UP},
        {"Y", "Sc", false, GOAL_RUN, ACTION_KILL},
        {"Y", "R", false, GOAL_RUN, ACTION_END_REPLACEMENT},
        {"Y", "Y", false, GOAL_RUN, ACTION_PROMOTE_SPARE},
        {"Y", "Y", true, GOAL_RUN, ACTION_WAIT},
        {"Y", "Yo", true, GOAL_RUN, ACTION_KILL},
        {"R", "Y", true, GOAL_RUN, ACTION_KILL},
        {"Y", "D", true, GOAL_RUN, ACTION_END_REPLACEMENT},
        {"Y", "Y", true, GOAL_STOP, ACTION_WAIT},
        {"Y", "Yo", true, GOAL_STOP, ACTION_KILL},
        {"Y", "Y", true, GOAL_KILL, ACTION_KILL},
        {"Y", "S", false, GOAL_STOP, ACTION_KILL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct lifecycle given = {
            .goal = cases[i].goal,
            .children = {child("Y"), child("Y"),
                         child(cases[i].apiserver), [ROLE_SPARE] = child(cases[i].spare)},
            .hooks = *cases[i].apiserver == 'Y' ? AFTER_READY : HOOKS_NONE,
            .is_draining = cases[i].is_draining,
        };
        struct step step = lifecycle_next(&given);
        if (step.action != cases[i].action ||
            (step.action != ACTION_WAIT && step.role != ROLE_SPARE))
            fail_msg("case %zu gave action %d for role %d", i, step.action, step.role);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(storage_comes_first_then_the_early_hooks_then_the_server_and_the_rest),
        cmocka_unit_test(hooks_last_through_the_delay_and_etcd_stops_last),
        cmocka_unit_test(a_failed_child_is_replaced_by_itself),
        cmocka_unit_test(a_switch_waits_for_the_outdated_children_and_no_others),
        cmocka_unit_test(the_controllers_start_once_the_guards_hold_and_stop_before_the_server),
        cmocka_unit_test(the_spare_starts_changes_places_and_is_killed_but_never_terminated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
