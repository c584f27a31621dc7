/* What differs between two revisions. */
#pragma once

#include "launcher/supervisor/revision.h"

/* The roles that differ, and those that need them, as ROLE_BITs. */
unsigned changes_find_outdated(const struct revision *old, const struct revision *new);

/* Logs each difference, and returns whether any is in what davit itself takes from the config. */
bool changes_log(const struct revision *old, const struct revision *new);
