/* Finds the config in one file, which may be a ConfigMap around it, and tells its kind. */
#pragma once

#include "flags/field.h"
#include "flags/finding.h"
#include "lib/base/document.h"
#include "lib/base/error.h"
#include "lib/base/node.h"

/* `*kind` is the kind of the file below this one, or KIND_COUNT for the first, which must say what
 * it is. `*root` is NULL for an overlay with nothing in it. Repeated keys become findings. */
bool config_file_read(struct findings *findings, const char *path, enum config_kind *kind,
                      const struct node **root, struct error *err);

/* Reports what YAML reads otherwise than it was meant: repeated keys, and look-alike characters. */
void config_file_report_slips(struct findings *findings, const struct documents *documents);
