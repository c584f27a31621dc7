#include "launcher/supervisor/probe_worker.h"

#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/timer.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TIME_LIMIT_MS = 120000
};

static void explore(const void *context)
{
    const struct run_settings *settings = context;
    AUTO_ARENA struct arena arena = {0};
    AUTO_PLANNING struct planning planning = {0};
    struct error err;
    json_auto_t *report = planning_run(&arena, &settings->plan, &settings->folders, &planning, &err)
                              ? json_pack("{s:O*}", "facts", planning.capabilities.facts)
                              : json_pack("{s:o}", "failure", json_printable(err.text));
    json_dumpfd(report, STDOUT_FILENO, JSON_COMPACT);
}

static void on_deadline(evutil_socket_t fd, short what, void *scout)
{
    (void)fd;
    (void)what;
    kill(((struct scout *)scout)->process.pid, SIGKILL);
}

bool scout_start(struct scout *scout, struct event_base *loop, const struct run_settings *settings,
                 struct error *err)
{
    scout->report = memfd_create("scout", MFD_CLOEXEC);
    if (scout->report < 0)
        return error_system(err, "make a file in memory");
    if (!process_fork(explore, settings, scout->report, &scout->process, err)) {
        file_close(&scout->report);
        return false;
    }
    scout->deadline = memory_check(evtimer_new(loop, on_deadline, scout));
    timer_set(scout->deadline, TIME_LIMIT_MS);
    return true;
}

bool scout_finish(struct scout *scout, struct arena *arena, const struct run_settings *settings,
                  struct planning *planning, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    lseek(scout->report, 0, SEEK_SET);
    bool was_read = file_read_from(scout->report, "the binary's answers", &text, err);
    scout_stop(scout);
    if (!was_read)
        return false;
    json_auto_t *report = json_loads(buffer_text(&text), 0, NULL);
    if (!report)
        return error_set(err, "planning was killed, or took over %d s; is a file system stuck?",
                         TIME_LIMIT_MS / 1000);
    if (json_at(report, "failure"))
        return error_set(err, "%s", json_text_at(report, "failure"));
    planning->capabilities.facts = json_incref(json_at(report, "facts"));
    return planning_resume(arena, &settings->plan, planning, err);
}

void scout_stop(struct scout *scout)
{
    if (!scout->deadline)
        return;
    process_forget(&scout->process);
    file_close(&scout->report);
    event_free(STEAL(scout->deadline));
}
