/* The levels and modes of Kubernetes' PodSecurity plugin. */
#pragma once

#define POD_SECURITY "pod-security.kubernetes.io/"
#define SECURITY_LATEST "latest"

/* From the strictest. */
enum security_level {
    SECURITY_RESTRICTED,
    SECURITY_BASELINE,
    SECURITY_PRIVILEGED,
    SECURITY_INVALID,
};

enum security_mode {
    MODE_ENFORCE,
    MODE_WARN,
    MODE_AUDIT,
    MODE_COUNT,
};

enum {
    SECURITY_TEXT_SIZE = 16 /* holds any level or version */
};

/* What holds in a namespace that has no labels. */
struct security_defaults {
    enum security_level levels[MODE_COUNT];
    char versions[MODE_COUNT][SECURITY_TEXT_SIZE];
};

/* Accepts NULL, which is invalid. */
enum security_level security_level_parse(const char *text);

const char *security_level_name(enum security_level level);
const char *security_mode_name(enum security_mode mode);
