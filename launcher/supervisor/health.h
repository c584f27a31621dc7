/* Polls a server until it is ready or plainly never will be, and keeps an eye on it after that. */
#pragma once

#include "launcher/supervisor/children/type.h"
#include "lib/kube/api.h"

enum health_event {
    HEALTH_SERVING,    /* its first answer */
    HEALTH_READY,      /* once only */
    HEALTH_DISTRUSTED, /* one side refused the other's credential, which may have been rotated */
    HEALTH_REFUSED,    /* that has gone on too long while it was starting; polling ends */
    HEALTH_CHANGED,    /* it was ready, and a problem has come or gone */
    HEALTH_DEAD,       /* it was ready, and has not been alive for `timeout_ms`; polling ends */
};

/* What these point to is borrowed. */
struct health_settings {
    struct event_base *loop;
    const char *name;
    struct api api;
    const struct probe_paths *paths;
    int64_t timeout_ms;                                         /* 0 never to take it for dead */
    void (*on_event)(enum health_event event, void *context);   /* which may stop the polling */
    const char *(*explain)(const char *problem, void *context); /* it, or better words for it */
    void *context;
};

struct health;

struct health *health_new(const struct health_settings *settings);
void health_free(struct health *health);

void health_set_paths(struct health *health, const struct probe_paths *paths);

void health_start(struct health *health);

/* Harmless if it has stopped or never started. */
void health_stop(struct health *health);

/* Takes a ready server for unhealthy, until it says otherwise. */
void health_doubt(struct health *health, const char *reason);

/* While it is patient, it takes nothing for dead. */
void health_set_patient(struct health *health, bool is_patient);

/* What the last attempt ran into; "" if it passed. */
const char *health_problem(const struct health *health);
