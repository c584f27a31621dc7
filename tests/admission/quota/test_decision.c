#include "admission/quota/decision.h"
#include "lib/base/json.h"
#include "tests/support/json_literal.h"

#include <stdio.h>

#define POD_WITH(requests, more)                                                                   \
    "{'metadata': {'name': 'p', 'uid': 'u', 'resourceVersion': '9'}, 'spec': {'containers': "      \
    "[{'name': 'app', 'resources': {'requests': {" requests "}}}]" more "}}"
#define POD(cpu) POD_WITH("'cpu': '" cpu "'", "")
#define TERMINATING(cpu) POD_WITH("'cpu': '" cpu "'", ", 'activeDeadlineSeconds': 5")
#define UNSIZED POD_WITH("", "")

#define REVIEW(operation, resource, more)                                                          \
    "{'uid': 'r', 'namespace': 'shop', 'operation': '" operation "', 'resource': {" resource       \
    "}, " more "}"
#define PODS "'resource': 'pods'"
#define CREATE(pod) REVIEW("CREATE", PODS, "'object': " pod)
#define UPDATE(old, pod) REVIEW("UPDATE", PODS, "'oldObject': " old ", 'object': " pod)
#define RESIZE(old, pod)                                                                           \
    REVIEW("UPDATE", PODS, "'subResource': 'resize', 'oldObject': " old ", 'object': " pod)

#define HARD(limits) "{'hard': {" limits "}}"
#define WHILE_TERMINATING(limits) "{'scopes': ['Terminating'], 'hard': {" limits "}}"
#define SETTLED(amounts) "{'term': 1, 'charges': {}, 'settled': {" amounts "}}"
#define PENDING(key, name)                                                                         \
    "{'term': 1, 'settled': {'pods': '0'}, 'charges': {'" key "': {'resource': 'pods', "           \
    "'namespace': 'shop', 'name': '" name "', 'usage': {'pods': '1'}}}}"

#define AUTO_REQUEST CLEANUP(quota_request_clear)

static void read_request(const char *text, struct quota_request *request)
{
    json_auto_t *review = json_literal(text);
    struct error err;
    assert_int_equal(quota_request_read(review, 0, request, &err), QUOTA_READ);
}

/* `words` are the charge if the quota allows the request, and else the message. */
static void assert_decision(const char *quota, const json_t *ledger, const char *review,
                            enum quota_verdict expected, const char *words)
{
    json_auto_t *limits = json_literal(quota);
    CLEANUP(quota_spec_clear) struct quota_spec spec = {0};
    AUTO_REQUEST struct quota_request request = {0};
    AUTO_USAGE struct usage charge = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    assert_true(quota_spec_read_limits(limits, json_at(limits, "hard"), &spec, &err));
    read_request(review, &request);
    enum quota_verdict verdict = quota_decide("q", &spec, ledger, &request, &charge, &text);
    if (verdict == QUOTA_ALLOWS)
        usage_format(&charge, &text);
    assert_string_equal(buffer_text(&text), words);
    assert_int_equal(verdict, expected);
}

TEST(a_request_is_judged_on_what_it_adds)
{
    static const struct {
        const char *quota;
        const char *ledger;
        const char *review;
        enum quota_verdict verdict;
        const char *words;
    } cases[] = {
        {HARD("'pods': '2', 'cpu': '1'"), SETTLED("'pods': '1', 'cpu': '500m'"),
         CREATE(POD("500m")), QUOTA_ALLOWS, "cpu=500m,pods=1"},
        {HARD("'pods': '2', 'cpu': '1'"), SETTLED("'pods': '1', 'cpu': '500m'"),
         CREATE(POD("501m")), QUOTA_DENIES,
         "exceeded quota: q, requested: cpu=501m, used: cpu=500m, limited: cpu=1"},
        {HARD("'pods': '2', 'cpu': '1'"), SETTLED("'pods': '2', 'cpu': '1'"), CREATE(POD("1")),
         QUOTA_DENIES,
         "exceeded quota: q, requested: cpu=1,pods=1, used: cpu=1,pods=2, limited: cpu=1,pods=2"},

        /* Pending charges count, but for those of the same name. */
        {HARD("'pods': '1'"), PENDING("v/0", "other"), CREATE(UNSIZED), QUOTA_DENIES,
         "exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1"},
        {HARD("'pods': '1'"), PENDING("v/0", "p"), CREATE(UNSIZED), QUOTA_ALLOWS, "pods=1"},

        /* A ledger is needed only for what the request asks for. */
        {HARD("'pods': '1'"), NULL, CREATE(UNSIZED), QUOTA_UNKNOWN, "status unknown for quota: q"},
        {HARD("'pods': '1', 'cpu': '1'"), SETTLED("'pods': '0'"), CREATE(POD("1")), QUOTA_UNKNOWN,
         "status unknown for quota: q"},
        {HARD("'pods': '1', 'secrets': '1'"), SETTLED("'pods': '0'"), CREATE(UNSIZED), QUOTA_ALLOWS,
         "pods=1"},
        {HARD("'secrets': '0'"), NULL, CREATE(UNSIZED), QUOTA_ALLOWS, ""},
        {HARD("'cpu': '0'"), NULL, CREATE(POD("0")), QUOTA_ALLOWS, ""},
        {HARD("'count/pods': '0'"), "{'settled': {}, 'charges': {}, 'uncounted': ['count/pods']}",
         CREATE(UNSIZED), QUOTA_ALLOWS, ""},

        /* An update pays for its increase, even in a quota that is exceeded already. */
        {HARD("'pods': '0', 'cpu': '3'"), SETTLED("'pods': '1', 'cpu': '1'"),
         RESIZE(POD("1"), POD("3")), QUOTA_ALLOWS, "cpu=2"},
        {HARD("'cpu': '3'"), SETTLED("'cpu': '2'"), RESIZE(POD("1"), POD("3")), QUOTA_DENIES,
         "exceeded quota: q, requested: cpu=2, used: cpu=2, limited: cpu=3"},
        {HARD("'cpu': '1'"), SETTLED("'cpu': '9'"), RESIZE(POD("3"), POD("2")), QUOTA_ALLOWS, ""},

        /* An object that enters a scope pays in full. */
        {WHILE_TERMINATING("'cpu': '0'"), NULL, CREATE(POD("1")), QUOTA_ALLOWS, ""},
        {WHILE_TERMINATING("'cpu': '1'"), SETTLED("'cpu': '0'"), UPDATE(POD("1"), TERMINATING("1")),
         QUOTA_ALLOWS, "cpu=1"},
        {HARD("'cpu': '1'"), SETTLED("'cpu': '1'"), UPDATE(POD("1"), TERMINATING("1")),
         QUOTA_ALLOWS, ""},

        /* A pod from before the quota may change, as long as it is not resized. */
        {HARD("'cpu': '1'"), NULL, CREATE(UNSIZED), QUOTA_DENIES,
         "failed quota: q: must specify cpu for: app"},
        {HARD("'cpu': '1'"), NULL, RESIZE(UNSIZED, UNSIZED), QUOTA_DENIES,
         "failed quota: q: must specify cpu for: app"},
        {HARD("'cpu': '1'"), NULL, UPDATE(UNSIZED, UNSIZED), QUOTA_ALLOWS, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *ledger = json_literal(cases[i].ledger);
        assert_decision(cases[i].quota, ledger, cases[i].review, cases[i].verdict, cases[i].words);
    }
}

TEST(a_full_ledger_makes_a_request_wait)
{
    json_auto_t *ledger = json_literal(SETTLED("'pods': '0'"));
    json_t *charges = json_at(ledger, "charges");
    for (int i = 0; i < 1999; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d/0", i);
        json_object_set_new(charges, key, json_object());
    }
    assert_decision(HARD("'pods': '1'"), ledger, CREATE(UNSIZED), QUOTA_ALLOWS, "pods=1");
    json_object_set_new(charges, "last/0", json_object());
    assert_decision(HARD("'pods': '1'"), ledger, CREATE(UNSIZED), QUOTA_UNKNOWN,
                    "status unknown for quota: q");
}

TEST(a_review_names_its_charge_and_says_whether_any_quota_could_refuse_it)
{
    static const struct {
        const char *review;
        const char *resource;
        const char *key;
        bool matters;
        bool is_dry_run;
    } cases[] = {
        {CREATE(UNSIZED), "pods", "u/0", true, false},
        {REVIEW("CREATE", "'group': 'apps', 'resource': 'deployments'",
                "'dryRun': true, 'object': {}"),
         "deployments.apps", "r/0", true, true},
        {UPDATE(POD("1"), POD("1")), "pods", "u/9", false, false},
        {UPDATE(POD("2"), POD("1")), "pods", "u/9", false, false},
        {UPDATE(POD("1"), POD("2")), "pods", "u/9", true, false},
        {UPDATE(POD("1"), TERMINATING("1")), "pods", "u/9", true, false},
        {RESIZE(POD("2"), POD("1")), "pods", "u/9", true, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_REQUEST struct quota_request request = {0};
        read_request(cases[i].review, &request);
        assert_string_equal(request.target.resource, cases[i].resource);
        assert_string_equal(request.target.key, cases[i].key);
        assert_int_equal(quota_request_matters(&request), cases[i].matters);
        assert_int_equal(request.is_dry_run, cases[i].is_dry_run);
    }
}

TEST(a_review_that_lacks_a_part_is_malformed)
{
    static const char *const reviews[] = {
        "{}",
        CREATE("3"),
        REVIEW("CREATE", "", "'object': {}"),
        UPDATE("null", UNSIZED),
    };
    for (size_t i = 0; i < COUNT_OF(reviews); i++) {
        json_auto_t *review = json_literal(reviews[i]);
        struct quota_request request = {0};
        struct error err;
        assert_int_equal(quota_request_read(review, 0, &request, &err), QUOTA_MALFORMED);
        assert_contains(err.text, "the review lacks");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_judged_on_what_it_adds),
        cmocka_unit_test(a_full_ledger_makes_a_request_wait),
        cmocka_unit_test(a_review_names_its_charge_and_says_whether_any_quota_could_refuse_it),
        cmocka_unit_test(a_review_that_lacks_a_part_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
