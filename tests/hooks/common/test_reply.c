#include "hooks/common/reply.h"
#include "tests/support/json_text.h"

TEST(each_reply_is_sorted_by_what_to_do_about_it)
{
    static const struct {
        int status;
        const char *reason;
        const char *message;
        enum reply_kind kind;
        bool may_quote;
    } cases[] = {
        {0, "", "connection refused", REPLY_FAILED, false},
        {400, "BadRequest", "cannot be handled", REPLY_REFUSED, true},
        {401, "Unauthorized", "Unauthorized", REPLY_FAILED, false},
        {403, "Forbidden", "pods is forbidden: User \"u\" cannot create", REPLY_FORBIDDEN, false},
        {403, "Forbidden", "\"r\" is forbidden: user \"u\" is attempting", REPLY_FORBIDDEN, false},
        {403, "Forbidden", "pods \"p\" is forbidden: exceeded quota", REPLY_REFUSED, false},
        {404, "NotFound", "not found", REPLY_ABSENT, false},
        {409, "AlreadyExists", "already exists", REPLY_CONFLICT, false},
        {409, "", "admission webhook \"w\" denied the request", REPLY_REFUSED, false},
        {502, "", "admission webhook \"w\" denied the request", REPLY_REFUSED, false},
        {413, "RequestEntityTooLarge", "limit is 3145728", REPLY_REFUSED, false},
        {422, "Invalid", "is invalid", REPLY_REFUSED, true},
        {429, "TooManyRequests", "try again", REPLY_BUSY, false},
        {500, "InternalError", "failed to allocate a nodePort", REPLY_REFUSED, false},
        {500, "InternalError", "failed calling webhook: context canceled", REPLY_REFUSED, false},
        {500, "", "failed to create typed patch object: .context x", REPLY_REFUSED, true},
        {500, "", "etcdserver: request is too large", REPLY_REFUSED, true},
        {500, "", "etcdserver: mvcc: database space exceeded", REPLY_FAILED, false},
        {500, "", "rpc error: code = Unavailable", REPLY_FAILED, false},
        {500, "", "", REPLY_FAILED, false},
        {503, "ServiceUnavailable", "service unavailable", REPLY_UNAVAILABLE, false},
        {504, "Timeout", "timed out", REPLY_FAILED, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *status =
            json_pack("{s:s, s:s}", "reason", cases[i].reason, "message", cases[i].message);
        struct api_reply reply = {
            .status = cases[i].status, .failure = cases[i].message, .object = status};
        assert_int_equal(reply_kind(&reply), cases[i].kind);
        assert_int_equal(reply_may_quote(&reply), cases[i].may_quote);
    }
    assert_int_equal(reply_kind(&(struct api_reply){.status = 201}), REPLY_DONE);
}

TEST(a_namespace_that_is_being_deleted_is_told_by_its_cause)
{
    json_auto_t *status =
        parse_json("{'details': {'causes': [{'reason': 'NamespaceTerminating'}]}}");
    struct api_reply reply = {.status = 403, .failure = "forbidden", .object = status};
    assert_int_equal(reply_kind(&reply), REPLY_TERMINATING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reply_is_sorted_by_what_to_do_about_it),
        cmocka_unit_test(a_namespace_that_is_being_deleted_is_told_by_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
