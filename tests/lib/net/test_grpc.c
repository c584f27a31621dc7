#include "lib/net/grpc.h"
#include "tests/support/unit.h"

#include <etcd.pb-c.h>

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

TEST(only_a_whole_message_stands_in_for_a_lost_status)
{
    static const char body[] = "\0\0\0\0\2\x18\x07";
    for (size_t length = 0; length < sizeof body; length++) {
        AUTO_ARENA struct arena arena = {0};
        struct http_response response = {.status = 200,
                                         .body = body,
                                         .length = length,
                                         .fields = "\ncontent-type: application/grpc\r\n"};
        struct grpc_reply reply =
            grpc_read_reply(&arena, &response, &pb__status_response__descriptor);
        bool is_whole = length == sizeof body - 1;
        assert_int_equal(reply.code, is_whole ? GRPC_OK : GRPC_UNAVAILABLE);
        assert_int_equal(reply.message != NULL, is_whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_that_was_cut_off_is_told_from_one_that_is_not_grpc),
        cmocka_unit_test(only_a_whole_message_stands_in_for_a_lost_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
