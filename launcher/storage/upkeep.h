/* Monitors etcd's size, alarms and folder, and carries out what the policy asks for. */
#pragma once

#include "flags/plan.h"
#include "launcher/storage/upkeep_policy.h"

/* Borrowed until the loop next runs. */
struct upkeep_report {
    bool has_answered;  /* since the start; if not, the facts are old or empty */
    bool is_up;         /* a member serves; if not, the facts are old or empty too */
    const char *outage; /* why none does, once each has been asked; or NULL */
    bool is_reading;
    bool is_working; /* on a task during which etcd may answer nobody */
    struct upkeep_facts facts;
    const char *identity; /* of the data folder; this and the next two may be NULL */
    const char *problem;
    const char *warning;
    uint64_t defragmentations;
};

struct upkeep;

/* `on_change` follows each answer and each failure. */
struct upkeep *upkeep_new(struct event_base *loop, struct http_client *http,
                          void (*on_change)(void *context), void *context);
void upkeep_free(struct upkeep *upkeep);

/* Borrows the plan until the next call. NULL stops it, and the call after that starts afresh. */
void upkeep_follow(struct upkeep *upkeep, const struct plan *plan);

/* Reads the status now, unless it is stopped or busy. */
void upkeep_refresh(struct upkeep *upkeep);

struct upkeep_report upkeep_report(const struct upkeep *upkeep);
