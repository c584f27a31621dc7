/* What one binary of Kubernetes accepts: what its --help lists, and its answers to questions about
 * the rest. It is one JSON object, so that it is cached as it stands. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <jansson.h>

struct capabilities {
    json_t *facts; /* owned */
};

/* Would the binary take `--flag=value`? An empty value asks whether it has the flag at all. */
struct question {
    const char *flag;
    const char *value;
    const char *context; /* another argument that the answer depends on, or NULL */
};

struct questions {
    struct question *items;
    size_t count;
};

/* From the output of --help and of --version. */
bool capabilities_parse(const char *program, const char *help, const char *version,
                        struct capabilities *capabilities, struct error *err);
void capabilities_clear(struct capabilities *capabilities);

/* What these return is borrowed from the capabilities. */

/* Such as "v1.34.3". */
const char *capabilities_version(const struct capabilities *capabilities);

/* Such as 34; 0 if it is not known. */
int capabilities_minor_version(const struct capabilities *capabilities);

/* The type that --help gives a flag ("bool" if it gives none), or NULL if it is not listed. */
const char *capabilities_flag_type(const struct capabilities *capabilities, const char *flag);

/* Such as "BETA - default=false", or NULL if --help does not list the gate. */
const char *capabilities_gate_stage(const struct capabilities *capabilities, const char *gate);

/* The only values that a flag takes. Empty if --help does not say. */
struct texts capabilities_choices(struct arena *arena, const struct capabilities *capabilities,
                                  const char *flag);

/* `name` is "flags", "gates", "plugins", "defaultPlugins", "controllers" or "offControllers". */
struct texts capabilities_list(struct arena *arena, const struct capabilities *capabilities,
                               const char *name);

/* "" for yes, the binary's complaint for no, and NULL if it has not been asked. */
const char *capabilities_answer(const struct capabilities *capabilities, struct question question);
void capabilities_learn(struct capabilities *capabilities, struct question question,
                        const char *answer);
