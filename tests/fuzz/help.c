/* What a binary prints for --help and for --version, and as it gives up. */
#include "flags/capabilities.h"
#include "lib/kube/fatal_line.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(struct arena *arena, const char *const *parts)
{
    CLEANUP(capabilities_clear) struct capabilities binary = {0};
    struct error err;
    if (capabilities_parse("kube-apiserver", parts[0], parts[1], &binary, &err)) {
        assert(capabilities_version(&binary) && capabilities_flag_type(&binary, "etcd-servers"));
        capabilities_choices(arena, &binary, "authorization-mode");
    }
    struct fatal_line found = {0};
    struct texts lines = texts_split(arena, parts[2], "\n");
    FOR_EACH(line, &lines)
        fatal_line_scan(&found, *line);
}
