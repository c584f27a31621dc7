/* How a run stands: gathered from its parts as plain data, and put as lines or as JSON. */
#pragma once

#include "launcher/supervisor/datastore.h"
#include "launcher/supervisor/reload.h"

/* What only the supervisor itself knows. */
struct run_state {
    struct lifecycle lifecycle;
    bool has_been_ready;
    char *failure; /* why it is stopping, or NULL */
};

/* All are borrowed, and only read. */
struct status_sources {
    const struct run_settings *settings;
    const struct run_state *state;
    const struct services *services;
    const struct runner *runner;
    const struct reload *reload;
    const struct front_door *door; /* or NULL */
    const struct datastore *datastore;
    struct certificate_expiry *expiry;
};

struct child_status {
    const char *name;
    const char *problem; /* why it is not ready, or NULL */
    pid_t pid;           /* 0 if it has no process */
    uint64_t restarts;
    const char *last_failure;
};

struct child_statuses {
    struct child_status *items;
    size_t count;
};

/* Of the children that the plan has. The texts are borrowed until the loop next runs. */
struct child_statuses status_of_children(struct arena *arena, const struct status_sources *sources);

/* One printable line. */
const char *status_summary(struct arena *arena, const struct status_sources *sources);

/* Says that all is ready, and the first time also how to reach the server. */
void status_log_ready(const struct status_sources *sources, int64_t elapsed_ms);

/* New objects: what a test cluster's commands are told, and what `davit status` is. */
json_t *status_brief(const struct status_sources *sources);
json_t *status_full(const struct status_sources *sources);
