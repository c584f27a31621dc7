#include "lib/net/route.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <string.h>

static bool is_zero(const char *hexadecimal)
{
    return hexadecimal[strspn(hexadecimal, "0")] == '\0';
}

bool route_has_default(void)
{
    AUTO_ARENA struct arena arena = {0};
    const char *v4 = NULL;
    const char *v6 = "";
    struct error err;
    if (!file_read_text(&arena, "/proc/net/route", &v4, &err))
        return true;
    (void)file_read_text(&arena, "/proc/net/ipv6_route", &v6, &err);

    struct texts lines = texts_split(&arena, v4, "\n");
    FOR_EACH(line, &lines) {
        struct texts columns = texts_split(&arena, *line, " \t");
        /* A black hole has a star for its interface. */
        if (columns.count > 1 && is_zero(columns.items[1]) && !text_equal(columns.items[0], "*"))
            return true;
    }
    /* One with no gateway is the kernel's own "unreachable". */
    lines = texts_split(&arena, v6, "\n");
    FOR_EACH(line, &lines) {
        struct texts columns = texts_split(&arena, *line, " ");
        if (columns.count > 4 && is_zero(columns.items[0]) && !is_zero(columns.items[4]))
            return true;
    }
    return false;
}
