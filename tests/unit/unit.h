/* Forwards to the header's present place. */
#include "tests/support/unit.h"
