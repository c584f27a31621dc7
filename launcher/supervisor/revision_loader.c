#include "launcher/supervisor/revision_loader.h"

#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/worker.h"

#include <stdlib.h>

enum {
    PROBE_TIMEOUT_MS = 120000
};

struct revision_loader {
    struct event_base *loop;
    const struct run_settings *settings;
    void (*on_done)(struct revision *revision, const char *failure, void *context);
    void *context;
    struct worker *probe_worker;
    struct revision *revision; /* while HAProxy checks its files */
    struct haproxy_check *door_check;
};

/* Plans once, only to learn what the binary says. */
static json_t *probe(const void *input)
{
    const struct run_settings *settings = input;
    AUTO_ARENA struct arena arena = {0};
    AUTO_PLANNING struct planning planning = {0};
    struct error err;
    return planning_run(&arena, &settings->plan, &settings->folders, &planning, &err)
               ? planning_save(&planning)
               : json_pack("{s:o}", "failure", json_printable(err.text));
}

static bool plan_with(struct revision *revision, const struct plan_settings *settings,
                      const json_t *answers, struct error *err)
{
    if (!answers)
        return error_set(err, "planning was killed, or took over %d s; is a file system stuck?",
                         PROBE_TIMEOUT_MS / 1000);
    if (json_at(answers, "failure"))
        return error_set(err, "%s", json_text_at(answers, "failure"));
    return planning_resume(&revision->arena, settings, answers, &revision->planning, err);
}

static void on_door_checked(const char *failure, void *context)
{
    struct revision_loader *loader = context;
    AUTO_REVISION struct revision *revision = STEAL(loader->revision);
    revision_end_door_check(revision, failure);
    loader->on_done(revision, NULL, loader->context);
}

static void on_probed(json_t *answers, void *context)
{
    struct revision_loader *loader = context;
    AUTO_REVISION struct revision *revision = revision_new();
    struct haproxy_check_request request;
    struct error err;
    if (!plan_with(revision, &loader->settings->plan, answers, &err)) {
        loader->on_done(NULL, err.text, loader->context);
        return;
    }
    revision_inspect(revision, loader->settings);
    loader->revision = revision_retain(revision);
    if (!revision_begin_door_check(revision, &request))
        on_door_checked(NULL, loader);
    else if (!haproxy_check_start(loader->loop, &request, on_door_checked, loader,
                                  &loader->door_check, &err))
        on_door_checked(err.text, loader);
}

/* A pipe that has been read is empty, and an empty overlay would pass for a change. */
static bool check_rereadable(const char *option, const struct texts *paths, struct error *err)
{
    FOR_EACH(path, paths)
        if (file_is_stream(*path))
            return error_set(err, "%s %s cannot be read a second time; start davit with a file",
                             option, *path);
    return true;
}

bool revision_loader_start(struct revision_loader *loader, struct error *err)
{
    const struct run_settings *settings = loader->settings;
    struct worker_job job = {probe, settings, PROBE_TIMEOUT_MS, on_probed, loader};
    return check_rereadable("-c", &settings->plan.configs, err) &&
           check_rereadable("--manifests", &settings->hooks.manifests, err) &&
           check_rereadable("--apiservices", &settings->hooks.apiservices, err) &&
           worker_start(loader->loop, &job, &loader->probe_worker, err);
}

bool revision_loader_is_busy(const struct revision_loader *loader)
{
    return loader->probe_worker || loader->door_check;
}

void revision_loader_cancel(struct revision_loader *loader)
{
    worker_cancel(&loader->probe_worker);
    haproxy_check_cancel(&loader->door_check);
    revision_release(&loader->revision);
}

struct revision_loader *
revision_loader_new(struct event_base *loop, const struct run_settings *settings,
                    void (*on_done)(struct revision *revision, const char *failure, void *context),
                    void *context)
{
    struct revision_loader *loader = memory_alloc(sizeof *loader);
    *loader = (struct revision_loader){
        .loop = loop, .settings = settings, .on_done = on_done, .context = context};
    return loader;
}

void revision_loader_free(struct revision_loader *loader)
{
    revision_loader_cancel(loader);
    free(loader);
}
