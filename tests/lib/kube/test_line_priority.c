#include "lib/kube/line_priority.h"
#include "tests/support/unit.h"

#include <syslog.h>

TEST(each_childs_marks_are_read)
{
    static const struct {
        const char *line;
        int priority;
    } cases[] = {
        {"I1229 22:30:48.209874   22259 server.go:150] Version: v1.34.3", LOG_INFO},
        {"W1229 22:30:48.789661   22259 logging.go:55] closed", LOG_WARNING},
        {"E0102 22:30:50.757334   22259 controller.go:95] stale", LOG_ERR},
        {"F1229 22:30:50.757334   22259 hooks.go:204] failed", LOG_CRIT},
        {"Flag --kubelet-read-only-port has been deprecated", LOG_INFO},
        {"Error: unknown flag", LOG_ERR},
        {"{\"ts\":1.5,\"caller\":\"a.go:1\",\"msg\":\"up\",\"v\":0}", LOG_INFO},
        {"{\"ts\":1.5,\"caller\":\"a.go:1\",\"msg\":\"down\",\"err\":\"x\"}", LOG_ERR},
        {"{\"level\":\"info\",\"msg\":\"{\\\"level\\\":\\\"error\\\"}\"}", LOG_INFO},
        {"{\"level\":\"warn\",\"msg\":\"slow\"}", LOG_WARNING},
        {"2026-12-29 22:30:48.020151 W | auth: simple token", LOG_WARNING},
        {"2026-12-29 22:30:48.020151 I | embed: E | no", LOG_INFO},
        {"[ALERT]    (1) : cannot bind", LOG_ERR},
        {"", LOG_INFO},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(line_priority(cases[i].line), cases[i].priority);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_childs_marks_are_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
