/* This machine's routes. */
#pragma once

#include <stdbool.h>

/* For IPv4 or IPv6. True too if the kernel's tables cannot be read. */
bool route_has_default(void);
