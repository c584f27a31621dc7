/* Keeps HAProxy's workers pointed at the right server.
 *
 * A reload of HAProxy leaves the old workers with their open connections, so which server is in use
 * is not in its config. It is in a map, and each round tells every worker, old or new. */
#include "launcher/front_door/haproxy_files.h"
#include "launcher/supervisor/parts.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timer.h"
#include "lib/net/local.h"
#include "patches/front_door/master_cli.h"

enum {
    ROUND_PAUSE_MS = 50,
    RELOAD_RETRY_MS = 5000,
    RESCUE_MS = 4000, /* every request that waits tries again within this time */
};

/* A round under way may have passed some workers already, so it starts over. */
void steering_restart(struct supervisor *supervisor)
{
    line_request_cancel(&supervisor->door.line_request);
    timer_set(supervisor->door.timer, 0);
}

static void ask(struct supervisor *supervisor, const char *line,
                void (*on_answer)(const char *answer, void *supervisor))
{
    struct door *door = &supervisor->door;
    AUTO_ARENA struct arena arena = {0};
    const char *path = local_path(&arena, door->folder.path, door->folder.lock, DOOR_MASTER_SOCKET);
    if (!line_request_send(&door->line_request, supervisor->loop, path, line, on_answer,
                           supervisor))
        timer_set(door->timer, ROUND_PAUSE_MS);
}

static void end_round(struct supervisor *supervisor)
{
    struct door *door = &supervisor->door;
    door->is_steered = true;
    if (supervisor->state.is_draining && door->old_load == 0 && !door->has_missed)
        replacement_note_drained(supervisor);
    if (supervisor->state.is_draining || door->has_missed)
        timer_set(door->timer, ROUND_PAUSE_MS);
    else if (door->rescues)
        timer_set(door->timer, door->rescue_until_ms - clock_now_ms());
    else if (door->reload_at_ms != 0)
        timer_set(door->timer, door->reload_at_ms - clock_now_ms());
    supervisor_advance(supervisor);
}

static void steer_next(struct supervisor *supervisor);

static void on_steered(const char *answer, void *context)
{
    struct supervisor *supervisor = context;
    struct door *door = &supervisor->door;
    /* A worker that has ended meanwhile is not in the next round's list. */
    if (!answer || !master_add_load(answer, !door->slot, &door->old_load))
        door->has_missed = true;
    steer_next(supervisor);
}

static void steer_next(struct supervisor *supervisor)
{
    struct door *door = &supervisor->door;
    if (door->steered == door->workers.count) {
        end_round(supervisor);
        return;
    }
    const char *worker = door->workers.items[door->steered++];
    struct backend_choice steering = {door->slot, door->rescues, door->authorities_hash};
    ask(supervisor,
        master_set_backend(&door->round_arena, supervisor->current->plan, worker, steering),
        on_steered);
}

static void on_listed(const char *answer, void *context)
{
    struct supervisor *supervisor = context;
    struct door *door = &supervisor->door;
    arena_clear(&door->round_arena);
    door->workers = master_read_workers(&door->round_arena, answer);
    if (answer)
        door->has_failed_reload = master_read_reload_failure(answer);
    if (answer && door->has_failed_reload && door->reload_at_ms == 0) {
        log_warning("HAProxy could not reload, and its own lines say why; trying again in %d s",
                    RELOAD_RETRY_MS / 1000);
        door->reload_at_ms = clock_now_ms() + RELOAD_RETRY_MS;
    }
    door->steered = 0;
    door->has_missed = false;
    door->old_load = 0;
    door->rescues = clock_now_ms() < door->rescue_until_ms;
    if (door->workers.count > 0)
        steer_next(supervisor);
    else
        timer_set(door->timer, ROUND_PAUSE_MS);
}

static void on_reloaded(const char *answer, void *context)
{
    struct supervisor *supervisor = context;
    if (answer && !master_read_busy(answer))
        supervisor->door.reload_at_ms = 0;
    timer_set(supervisor->door.timer, supervisor->door.reload_at_ms ? ROUND_PAUSE_MS : 0);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct supervisor *supervisor = context;
    if (supervisor->state.children[ROLE_DOOR].phase != PHASE_READY)
        return;
    if (supervisor->door.reload_at_ms != 0 && clock_now_ms() >= supervisor->door.reload_at_ms)
        ask(supervisor, "reload", on_reloaded);
    else
        ask(supervisor, "show proc", on_listed);
}

void steering_open(struct supervisor *supervisor)
{
    supervisor->door.timer = memory_check(evtimer_new(supervisor->loop, on_timer, supervisor));
}

void steering_point(struct supervisor *supervisor, int slot, bool rescues)
{
    struct door *door = &supervisor->door;
    struct error err;
    door->slot = slot;
    door->is_steered = false;
    door->rescue_until_ms = rescues ? clock_now_ms() + RESCUE_MS : 0;
    if (!haproxy_files_write_slot(slot, &door->folder, &err))
        log_warning("%s", err.text);
    steering_restart(supervisor);
}
