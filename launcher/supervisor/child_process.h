/* One supervised process. What it prints goes to our log, line by line under its name, and is
 * searched for why it stopped. */
#pragma once

#include "lib/base/process.h"
#include "lib/kube/fatal_line.h"

#include <event2/event.h>

struct child_process;

struct child_output {
    const char *name; /* borrowed */
    bool is_shared;   /* its standard output is left as ours, for an audit log */
    const char *(*diagnose)(const char *line); /* as in `struct child_type` */
};

bool child_process_start(struct event_base *loop, const struct command_line *command,
                         struct child_output output, struct child_process **child,
                         struct error *err);

/* What `diagnose` has last made of a line, or NULL. Accepts NULL. */
const char *child_process_diagnosis(const struct child_process *child);

/* 0 for NULL. */
pid_t child_process_pid(const struct child_process *child);

void child_process_terminate(const struct child_process *child);
void child_process_kill(const struct child_process *child);

/* Reads what is left of its output, frees it, and sets the variable to NULL, which it accepts.
 * `line` may be NULL. */
void child_process_release(struct child_process **child, struct fatal_line *line);
