/* What no binary can say: what a flag meant that it does not have, and so which fate it gets. */
#pragma once

#include "flags/finding.h"

struct retired_flag {
    const char *name; /* a trailing "*" matches any ending */
    enum fate fate;
    const char *moot_value;  /* with this value it asks for what happens anyway; may be NULL */
    const char *consequence; /* NULL for one that only a newer binary has */
};

/* Whether a flag that the binary does have must be left out all the same. */
bool retired_flag_is_unusable(const char *name, const char *value);

/* NULL for a name that nobody knows. */
const struct retired_flag *retired_flag_find(const char *name);
