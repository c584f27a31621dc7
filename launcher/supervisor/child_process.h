/* One supervised process. What it prints goes to our log, line by line under its name, and is
 * searched for why it stopped. */
#pragma once

#include "lib/base/process.h"
#include "lib/kube/fatal_line.h"

#include <event2/event.h>

/* Starts zeroed but for the name, and must not move while it runs. */
struct child {
    const char *name;
    bool shares_output; /* its standard output is left as ours, for an audit log */
    struct process process;
    struct event *reader;
    struct buffer partial_line;
    struct fatal_line words;
};

bool child_start(struct child *child, struct event_base *loop, const struct command_line *command,
                 struct error *err);

void child_terminate(const struct child *child);
void child_kill(const struct child *child);

/* Reads what is left of its output, and lets go of it. Harmless if it is not running. */
void child_release(struct child *child);
