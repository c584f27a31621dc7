/* The supervisor's decisions, as a pure function from its state to its next step. What is wanted
 * is kept apart from what is, running apart from ready, and each child has one deadline. */
#pragma once

#include "hooks/common/context.h"
#include "launcher/supervisor/children/table.h"

enum phase {
    PHASE_UNUSED, /* the plan has no such child */
    PHASE_DOWN,
    PHASE_BACKOFF, /* down, and not to be started before its deadline */
    PHASE_STARTING,
    PHASE_READY,
    PHASE_STOPPING, /* it has had SIGTERM */
    PHASE_KILLED,   /* it has had SIGKILL */
};

enum goal {
    GOAL_RUN,
    GOAL_STOP,
    GOAL_KILL,
};

/* An etcd that is not ours is asked before each start of kube-apiserver. */
enum storage_stage {
    STORAGE_UNASKED,
    STORAGE_AWAITED,
    STORAGE_UP,
};

struct child_state {
    enum phase phase;
    bool overdue;      /* the deadline of its last step has passed */
    bool is_preparing; /* it is down, and the files for its start are being read */
    bool is_serving;   /* it answers, though it may not be ready */
    bool is_unhealthy; /* it was ready, and says that it is not now */
    bool has_failed;   /* and has not ended yet */
    bool is_outdated;  /* the next revision runs it differently */
};

struct lifecycle {
    enum goal goal;
    struct child_state children[ROLE_COUNT];
    enum storage_stage storage;
    bool is_storage_unfit;   /* the embedded etcd runs, but has an alarm, or may have */
    bool is_recording;       /* which version serves the data is being written down */
    bool is_storage_filling; /* with a test cluster's seed */
    enum hook_stage hooks;
    enum hook_health hook_health; /* the worst of those that the server and the door wait for */
    bool must_retire;             /* the hooks have not been told that davit is stopping */
    bool is_retiring;             /* they are giving back what they hold */
    bool in_delay;                /* kube-apiserver has had SIGTERM, and serves on for now */
    bool must_switch;             /* another revision waits for the outdated children to end */
    bool is_draining;             /* the spare is the old server */
    bool is_door_behind;          /* the front door lacks its new files, or its new server */
    bool is_door_elsewhere;       /* it has not been told of that server yet */
    bool announced;               /* the user has been told that all is ready */
};

enum action {
    ACTION_WAIT,
    ACTION_END_BACKOFF,
    ACTION_AWAIT_STORAGE,
    ACTION_STOP_AWAITING,
    ACTION_START,
    ACTION_START_HOOKS, /* those of the next stage */
    ACTION_RETIRE_HOOKS,
    ACTION_STOP_HOOKS,
    ACTION_ANNOUNCE,
    ACTION_GIVE_UP, /* it did not get ready in time */
    ACTION_TERMINATE,
    ACTION_KILL,
    ACTION_ABANDON, /* even SIGKILL has not ended it, as on a dead disk */
    ACTION_SWITCH,
    ACTION_OPEN_DOOR,
    ACTION_PROMOTE_SPARE,
    ACTION_END_REPLACEMENT,
    ACTION_EXIT,
};

struct step {
    enum action action;
    enum role role;
};

struct step lifecycle_next(const struct lifecycle *state);

/* Whether every child and every hook is ready, and meant to stay so. */
bool lifecycle_is_ready(const struct lifecycle *state);
bool lifecycle_children_are_ready(const struct lifecycle *state);

bool phase_has_process(enum phase phase);

/* Ready, or not in the plan at all. */
bool phase_is_settled(enum phase phase);
