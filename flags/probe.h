/* Asks a binary of Kubernetes what it accepts, by running it in ways that serve nothing.
 *
 * --help gives the flags, their types and choices, the admission plugins and most feature gates.
 * Hidden flags, values and the other gates are asked as `--flag=value --version`, many in one run.
 * A question about an API version has the binary bind a loopback port for a moment. A setting that
 * gets no clear answer is passed on, for the server to judge. etcd is asked only its version. */
#pragma once

#include "flags/capabilities.h"

bool probe_describe(const char *program, const char *binary, struct capabilities *capabilities,
                    struct error *err);

/* Teaches `capabilities` the answers, and returns how many. A question that the binary gives no
 * clear answer to stays open. */
size_t probe_answer(const char *binary, const struct questions *questions,
                    struct capabilities *capabilities, int *runs_left);
