/* Polls a server until it is ready or plainly never will be, and keeps an eye on it after that. */
#pragma once

#include "lib/kube/api.h"

struct health_paths {
    const char *ready;
    const char
        *settled; /* asked next, unless it is NULL; 403 passes: we need not be allowed to look */
    const char *well;  /* repeated once it is ready */
    const char *alive; /* asked whenever that fails */
    int period_ms;     /* of `well`, unless the patience is short */
};

enum health_news {
    HEALTH_SERVING,    /* its first answer */
    HEALTH_READY,      /* once only */
    HEALTH_DISTRUSTED, /* one side refused the other's credential, which may have been rotated */
    HEALTH_REFUSED,    /* that has gone on too long while it was starting; polling ends */
    HEALTH_CHANGED,    /* it was ready, and `obstacle` has come or gone */
    HEALTH_DEAD,       /* it was ready, and has not been alive for `timeout_ms`; polling ends */
};

enum health_question {
    ASK_READY,
    ASK_SETTLED,
    ASK_WELL,
    ASK_ALIVE,
};

/* The caller fills the first part and zeroes the rest. It must not move while in use. */
struct health {
    const char *name;
    struct api api;
    const struct health_paths *paths;
    int64_t timeout_ms;                                    /* 0 never to take it for dead */
    void (*on_news)(enum health_news news, void *context); /* which may stop the polling */
    void *context;

    char obstacle[512]; /* what the last attempt ran into; "" if it passed */
    enum health_question question;
    bool has_answered;
    int misses;               /* of `alive`, in a row */
    int64_t asked_ms;         /* when `well` was last asked */
    int64_t failing_since_ms; /* 0 unless it is refused, or not alive */
    int64_t next_report_ms;
    struct event *timer;
    struct api_call call;
};

void health_start(struct health *health, struct event_base *loop);

/* Takes a ready server for unwell, until it says otherwise. */
void health_doubt(struct health *health, const char *reason);

/* Harmless if it has stopped or never started. */
void health_stop(struct health *health);
