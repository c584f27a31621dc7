#include "launcher/front_door/haproxy_check.h"

#include "lib/base/json.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHECK_TIMEOUT_MS = 10000
};

struct haproxy_check {
    const struct haproxy_check_request *request; /* only until the worker has its own copy */
    struct runtime folder; /* ours and not the worker's, so that it goes even if that is killed */
    struct worker *worker;
    struct haproxy_check **slot;
    void (*on_done)(const char *failure, void *context);
    void *context;
};

static struct origin origin_of_line(const struct haproxy_files *made, long number)
{
    FOR_EACH(line, &made->lines) {
        for (const char *c = line->text; c; c = strchr(c + 1, '\n'))
            number--;
        if (number <= 0)
            return line->origin;
    }
    return (struct origin){0};
}

static bool explain(const struct haproxy_files *made, const char *output, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *alert = strstr(output, "[ALERT]");
    const char *line =
        alert ? arena_slice(&arena, alert, strcspn(alert, "\n")) : text_trim(&arena, output);
    const char *place = text_after(strstr(line, DOOR_CONFIG ":"), DOOR_CONFIG ":");
    struct origin origin =
        place ? origin_of_line(made, strtol(place, NULL, 10)) : (struct origin){0};
    const char *reason =
        place && strstr(place, " : ") ? strstr(place, " : ") + strlen(" : ") : line;
    return error_set(err, "%s: HAProxy, which must be 2.6 or later, refuses this: %.500s",
                     origin.file ? origin_format(&arena, origin) : "--front-door", reason);
}

static bool write_folder(const struct haproxy_check_request *request, struct runtime *folder,
                         struct error *err)
{
    return runtime_create(request->base, folder, err) &&
           haproxy_files_write(&request->files, folder, err) &&
           haproxy_files_write_slot(0, folder, err);
}

static bool ask_haproxy(const struct haproxy_check_request *request, const struct runtime *folder,
                        struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer output = {0};
    struct command_line command = {.program = request->haproxy,
                                   .arguments =
                                       texts_split(&arena, "-c -f " DOOR_CONFIG " -C", " "),
                                   .environment = process_environment(&arena, NULL)};
    int status = 0;
    texts_add(&arena, &command.arguments, folder->path);
    return process_capture(&command, CHECK_TIMEOUT_MS, &output, &status, err) &&
           (status == 0 || explain(&request->files, buffer_text(&output), err));
}

bool haproxy_check_run(const struct haproxy_check_request *request, struct error *err)
{
    CLEANUP(runtime_remove) struct runtime folder = {0};
    return write_folder(request, &folder, err) && ask_haproxy(request, &folder, err);
}

static json_t *run_in_worker(const void *input)
{
    const struct haproxy_check *check = input;
    struct error err;
    return ask_haproxy(check->request, &check->folder, &err)
               ? json_object()
               : json_pack("{s:o}", "failure", json_printable(err.text));
}

static void on_worker_done(json_t *result, void *context)
{
    struct haproxy_check ended = *(struct haproxy_check *)context;
    haproxy_check_cancel(ended.slot);
    ended.on_done(result ? json_string_value(json_at(result, "failure"))
                         : "HAProxy's check was killed, or is stuck",
                  ended.context);
}

bool haproxy_check_start(struct event_base *loop, const struct haproxy_check_request *request,
                         void (*on_done)(const char *failure, void *context), void *context,
                         struct haproxy_check **slot, struct error *err)
{
    struct haproxy_check *check = *slot = memory_alloc(sizeof *check);
    *check = (struct haproxy_check){
        .request = request, .slot = slot, .on_done = on_done, .context = context};
    struct worker_job job = {run_in_worker, check, 2 * CHECK_TIMEOUT_MS, on_worker_done, check};
    if (write_folder(request, &check->folder, err) && worker_start(loop, &job, &check->worker, err))
        return true;
    haproxy_check_cancel(slot);
    return false;
}

void haproxy_check_cancel(struct haproxy_check **slot)
{
    struct haproxy_check *check = STEAL(*slot);
    if (!check)
        return;
    worker_cancel(&check->worker);
    runtime_remove(&check->folder);
    free(check);
}
