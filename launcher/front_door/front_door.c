#include "launcher/front_door/front_door.h"

#include "launcher/front_door/haproxy_files.h"
#include "lib/base/file_poller.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "patches/front_door/plan.h"

#include <stdlib.h>

enum {
    FIRST_SLOT = 1 /* where nothing listens, until the first server is ready in the other */
};

/* One making of the files. */
struct version {
    const struct secrets *secrets;
    struct door_facts facts;
    const char *haproxy;
    struct runtime_base base;
    const char *old_digest; /* of the files in the folder, or NULL */

    struct haproxy_files files;
    const char *authorities; /* for kube-apiserver */
    const char *digest;
};

struct front_door {
    struct front_door_settings settings;
    struct front_door_inputs inputs;
    struct runtime folder;
    struct file_poller *poller;
    struct haproxy_backend *backend;
    enum haproxy_phase phase;
    char *digest; /* of the files in the folder */
    uint64_t authorities_hash;
    struct worker *check; /* makes the next files, and has them checked */
};

static const char *copy_of(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text) : NULL;
}

struct runtime_base front_door_check_base(struct arena *arena, const struct front_door *door)
{
    return (struct runtime_base){copy_of(arena, door->folder.path), true};
}

static struct version *version_new(struct arena *arena, const struct front_door *door)
{
    const struct console_location *console = door->settings.console;
    struct version *version = arena_alloc(arena, sizeof *version);
    *version = (struct version){
        .secrets = door->settings.secrets,
        .facts = {.console_url =
                      copy_of(arena, console->url ? console->url : door->inputs.plan->console_url),
                  .console_service = {copy_of(arena, console->host), console->port}},
        .haproxy = door->inputs.haproxy,
        .base = front_door_check_base(arena, door),
        .old_digest = copy_of(arena, door->digest)};
    return version;
}

/* Blocks. */
static bool make_version(struct arena *arena, const struct plan *plan, struct version *version,
                         json_t *stamps, struct error *err)
{
    file_poller_stamp(stamps, haproxy_files_sources(arena, plan));
    if (!haproxy_files_make(arena, plan, version->secrets, version->facts, &version->files, err) ||
        !haproxy_files_make_authorities(arena, plan, version->secrets, &version->authorities, err))
        return false;
    struct texts digests = {0};
    FOR_EACH(file, &version->files.files)
        texts_add(arena, &digests, digest_text(arena, file->text));
    version->digest = texts_join(arena, &digests, "");
    return true;
}

static bool install(struct front_door *door, const struct version *version, struct error *err)
{
    /* Even if nothing is new: the server may be, with a folder from before the last change. */
    if (!runtime_write(door->inputs.server_folder, DOOR_AUTHORITIES, version->authorities, err))
        return false;
    if (text_equal(version->digest, door->digest))
        return true;
    if (!haproxy_files_write(&version->files, &door->folder, err))
        return false;
    if (door->phase != HAPROXY_ABSENT) {
        log_info("reloading the front door");
        haproxy_backend_reload(door->backend);
    }
    door->authorities_hash = version->files.authorities_hash;
    memory_set_text(&door->digest, version->digest);
    return true;
}

/* What the workers are told goes with the files that they have, so it waits for a check to end. */
static void update_backend(const struct front_door *door)
{
    haproxy_backend_set_trust(door->backend, door->inputs.plan, door->authorities_hash);
    haproxy_backend_set_paused(door->backend, door->phase != HAPROXY_READY || door->check);
}

static bool make_and_check(struct worker_job *job, struct error *err)
{
    struct version *version = job->data;
    return make_version(&job->arena, job->input, version, job->json, err) &&
           (text_equal(version->digest, version->old_digest) ||
            haproxy_files_check(&version->files, version->haproxy, version->base, err));
}

static void on_checked(struct worker_job *job, const char *failure, void *context)
{
    struct front_door *door = context;
    struct error err;
    file_poller_follow(door->poller, job ? job->json : NULL);
    if (!job || failure || !install(door, job->data, &err))
        log_warning("the front door stays as it is: %s", failure ? failure : err.text);
    update_backend(door);
    door->settings.on_change(door->settings.context);
}

void front_door_refresh(struct front_door *door)
{
    struct worker_job job = {.name = "reading its files",
                             .run = make_and_check,
                             .on_done = on_checked,
                             .context = door,
                             .stall_ms = WORKER_STALL_MS,
                             .timeout_ms = 2 * WORKER_STALL_MS,
                             .input = door->inputs.plan,
                             .json = json_object()};
    job.data = version_new(&job.arena, door);
    file_poller_pause(door->poller);
    worker_start(door->settings.loop, &job, &door->check);
    update_backend(door);
}

void front_door_set_inputs(struct front_door *door, struct front_door_inputs inputs)
{
    door->inputs = inputs;
    front_door_refresh(door);
}

bool front_door_is_checking(const struct front_door *door)
{
    return door->check != NULL;
}

void front_door_set_phase(struct front_door *door, enum haproxy_phase phase)
{
    door->phase = phase;
    update_backend(door);
}

void front_door_point(struct front_door *door, int slot, bool rescues)
{
    struct error err;
    if (!haproxy_files_write_slot(slot, &door->folder, &err))
        log_warning("%s", err.text);
    haproxy_backend_point(door->backend, slot, rescues);
}

void front_door_set_draining(struct front_door *door, bool is_draining)
{
    haproxy_backend_set_draining(door->backend, is_draining);
}

struct backend_state front_door_state(const struct front_door *door)
{
    return haproxy_backend_state(door->backend);
}

const struct runtime *front_door_folder(const struct front_door *door)
{
    return &door->folder;
}

void front_door_digest(const struct plan *plan, struct digest *digest)
{
    static const char name[] = "the front door";
    AUTO_ARENA struct arena arena = {0};
    struct haproxy_config config =
        haproxy_configure(&arena, plan, &(struct door_facts){.server_name = ""});
    struct texts sources = haproxy_files_sources(&arena, plan);
    FOR_EACH(line, &config.lines)
        digest_add(digest, name, line->text);
    FOR_EACH(path, &sources)
        digest_add(digest, name, *path);
    digest_add(digest, name, config.certificate_list);
}

static void on_source_changed(void *door)
{
    front_door_refresh(door);
}

bool front_door_open(const struct front_door_settings *settings, struct front_door_inputs inputs,
                     struct front_door **door, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *stamps = json_object();
    struct front_door *made = memory_alloc(sizeof *made);
    *made = (struct front_door){
        .settings = *settings,
        .inputs = inputs,
        .poller = file_poller_new(settings->loop, on_source_changed, made),
        .backend = haproxy_backend_new(settings->loop, &made->folder, FIRST_SLOT,
                                       settings->on_change, settings->context),
    };
    struct version *version = version_new(&arena, made);
    if (!runtime_create(inputs.base, &made->folder, err) ||
        !haproxy_files_write_slot(FIRST_SLOT, &made->folder, err) ||
        !make_version(&arena, inputs.plan, version, stamps, err) || !install(made, version, err)) {
        front_door_free(made);
        return false;
    }
    file_poller_follow(made->poller, stamps);
    *door = made;
    return true;
}

void front_door_free(struct front_door *door)
{
    if (!door)
        return;
    worker_cancel(&door->check);
    haproxy_backend_free(door->backend);
    file_poller_free(door->poller);
    runtime_remove(&door->folder);
    free(door->digest);
    free(door);
}
