#include "lib/net/grpc.h"
#include "tests/support/unit.h"

TEST(an_answer_that_was_cut_off_is_told_from_one_that_is_not_grpc)
{
    static const struct {
        int status;
        enum grpc_code code;
        const char *fields;
        const char *words;
    } rows[] = {
        {200, GRPC_UNAVAILABLE, "\ncontent-type: application/grpc\r\n", "connection closed"},
        {200, GRPC_UNAVAILABLE, "\ncontent-type: application/grpc+proto\r\n", "connection closed"},
        {200, GRPC_UNIMPLEMENTED, "\ncontent-type: text/html\r\n", "not gRPC (HTTP 200)"},
        {404, GRPC_UNIMPLEMENTED, "", "not gRPC (HTTP 404)"},
        {502, GRPC_UNAVAILABLE, "", "not gRPC (HTTP 502)"},
        {200, GRPC_OUT_OF_RANGE,
         "\ncontent-type: application/grpc\r\n\r\ngrpc-status: 11\r\ngrpc-message: too%20old\r\n",
         "too old (gRPC status 11)"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct http_response response = {
            .status = rows[i].status, .body = "", .fields = rows[i].fields};
        struct grpc_reply reply = grpc_read_reply(&arena, &response, NULL);
        assert_int_equal(reply.code, rows[i].code);
        assert_contains(reply.failure, rows[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_that_was_cut_off_is_told_from_one_that_is_not_grpc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
