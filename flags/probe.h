/* Asks a binary of Kubernetes what it accepts, by running it in ways that serve nothing. */
#pragma once

#include "flags/capabilities.h"

bool probe_describe(const char *program, const char *binary, struct capabilities *capabilities,
                    struct error *err);

/* Teaches `capabilities` the answers, and returns how many. A question that the binary gives no
 * clear answer to stays open. */
size_t probe_answer(const char *binary, const struct questions *questions,
                    struct capabilities *capabilities, int *runs_left);
