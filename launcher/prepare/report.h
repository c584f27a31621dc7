/* Tells the user about findings, and judges whether they stand in the way. */
#pragma once

#include "flags/finding.h"
#include "lib/base/texts.h"

#include <jansson.h>

struct tally {
    size_t errors;
    size_t warnings;
};

/* Logs the findings that need attention, the gravest last. An unenforced restriction that `without`
 * does not accept is an error if `refuses`, and else a warning. */
struct tally report_log(const struct findings *findings, const struct texts *without, bool refuses);

/* Whether `report_log` would refuse to run with it. */
bool report_is_error(const struct finding *finding, const struct texts *without);

/* The first finding that `report_log` would refuse to run with. */
const char *report_first_error(const struct findings *findings, const struct texts *without);

/* Logs only the invalid ones, and returns how many there are. */
size_t report_log_invalid(const struct findings *findings);

/* The findings in the order of their files and lines. */
struct findings report_sort(const struct findings *findings);

/* A new array of all of them. */
json_t *report_to_json(const struct findings *findings);

/* A table of what `guard_set_to_json` gives. */
const char *report_format_guards(struct arena *arena, const json_t *guards);
