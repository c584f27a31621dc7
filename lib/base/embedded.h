/* Reads the YAML files that are built into davit. The build makes a header of each one in the
 * source folders: "hooks/quota/quota_crd.yaml.h" defines the text `quota_crd_yaml`. */
#pragma once

#include <jansson.h>

/* A new array with an item for each document. A text that does not parse is a bug. */
json_t *embedded_parse(const char *yaml);
