#include "admission/plugins/security_level.h"

#include "lib/base/text.h"

static const char *const level_names[] = {"restricted", "baseline", "privileged", "invalid"};
static const char *const mode_names[MODE_COUNT] = {"enforce", "warn", "audit"};

enum security_level security_level_parse(const char *text)
{
    enum security_level level = 0;
    while (level < SECURITY_INVALID && !text_equal(text, level_names[level]))
        level++;
    return level;
}

const char *security_level_name(enum security_level level)
{
    return level_names[level];
}

const char *security_mode_name(enum security_mode mode)
{
    return mode_names[mode];
}
