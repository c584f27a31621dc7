/* The front door while davit runs. It keeps HAProxy's files in step with the plan, the certificates
 * and the console, and its workers pointed at the right server. The process is the supervisor's. */
#pragma once

#include "hooks/common/context.h"
#include "launcher/front_door/haproxy_backend.h"
#include "launcher/prepare/credentials.h"
#include "lib/base/digest.h"

/* What these point to is borrowed for the life of the door. */
struct front_door_settings {
    struct event_base *loop;
    const struct secrets *secrets;
    const struct console_location *console;
    void (*on_change)(void *context); /* of its state */
    void *context;
};

/* What comes from one reading of the config. It is borrowed until the next. */
struct front_door_inputs {
    const struct plan *plan;
    const char *haproxy;
    struct runtime_base base;
    const struct runtime *server_folder; /* where kube-apiserver reads whom to trust */
};

enum haproxy_phase {
    HAPROXY_ABSENT,
    HAPROXY_RUNNING,
    HAPROXY_READY,
};

struct front_door;

/* Writes the first files, which the caller has had checked. */
bool front_door_open(const struct front_door_settings *settings, struct front_door_inputs inputs,
                     struct front_door **door, struct error *err);

/* Accepts NULL. */
void front_door_free(struct front_door *door);

/* Each makes the files anew, in the background. If they differ, HAProxy checks and loads them. */
void front_door_set_inputs(struct front_door *door, struct front_door_inputs inputs);
void front_door_refresh(struct front_door *door);
bool front_door_is_checking(const struct front_door *door);

void front_door_set_phase(struct front_door *door, enum haproxy_phase phase);

/* As in haproxy_backend.h. */
void front_door_point(struct front_door *door, int slot, bool rescues);
void front_door_set_draining(struct front_door *door, bool is_draining);
struct backend_state front_door_state(const struct front_door *door);

const struct runtime *front_door_folder(const struct front_door *door);

/* Where a worker has HAProxy check files: inside the door's folder, so that they go with that even
 * if the worker is stuck. */
struct runtime_base front_door_check_base(struct arena *arena, const struct front_door *door);

/* All that the door takes from a plan. The content of the files that it names is followed anyway.
 */
void front_door_digest(const struct plan *plan, struct digest *digest);
