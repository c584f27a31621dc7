/* One supervised process. What it prints goes to our log, line by line under its name, and is
 * searched for why it stopped. */
#pragma once

#include "lib/base/process.h"
#include "lib/kube/fatal_line.h"

#include <event2/event.h>

struct child_process;

/* Borrows the name. With `shares_output`, its standard output is left as ours, for an audit log. */
bool child_process_start(struct event_base *loop, const char *name,
                         const struct command_line *command, bool shares_output,
                         struct child_process **child, struct error *err);

/* 0 for NULL. */
pid_t child_process_pid(const struct child_process *child);

void child_process_terminate(const struct child_process *child);
void child_process_kill(const struct child_process *child);

/* Reads what is left of its output, frees it, and sets the variable to NULL, which it accepts.
 * `line` may be NULL. */
void child_process_release(struct child_process **child, struct fatal_line *line);
