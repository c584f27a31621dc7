#include "launcher/front_door/front_door.h"

#include "launcher/front_door/haproxy_check.h"
#include "lib/base/file_poller.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "patches/front_door/plan.h"

#include <stdlib.h>

enum {
    FIRST_SLOT = 1 /* where nothing listens, until the first server is ready in the other */
};

/* One making of the files. */
struct version {
    struct arena arena;
    struct haproxy_files files;
    const char *authorities; /* for kube-apiserver */
    const char *digest;      /* NULL if there is no such version */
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
    struct version candidate; /* while it is being checked */
    struct haproxy_check *check;
};

static void version_clear(struct version *version)
{
    arena_clear(&version->arena);
    *version = (struct version){0};
}

static bool make_version(struct front_door *door, struct version *version, struct error *err)
{
    struct arena *arena = &version->arena;
    const struct plan *plan = door->inputs.plan;
    const struct secrets *secrets = door->settings.secrets;
    const struct console_location *console = door->settings.console;
    struct door_facts facts = {.console_url = console->url ? console->url : plan->console_url,
                               .console_service = {console->host, console->port}};
    struct texts sources = haproxy_files_sources(arena, plan);
    file_poller_reset(door->poller, &sources);
    if (!haproxy_files_make(arena, plan, secrets, facts, &version->files, err) ||
        !haproxy_files_make_authorities(arena, plan, secrets, &version->authorities, err))
        return false;
    struct texts digests = {0};
    FOR_EACH(file, &version->files.files)
        texts_add(arena, &digests, digest_text(arena, file->text));
    version->digest = texts_join(arena, &digests, "");
    return true;
}

static bool write_authorities(const struct front_door *door, const struct version *version,
                              struct error *err)
{
    return runtime_write(door->inputs.server_folder, DOOR_AUTHORITIES, version->authorities, err);
}

static bool install(struct front_door *door, const struct version *version, struct error *err)
{
    if (!write_authorities(door, version, err) ||
        !haproxy_files_write(&version->files, &door->folder, err))
        return false;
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

static void warn(const char *failure)
{
    log_warning("the front door stays as it is: %s", failure);
}

static void on_checked(const char *failure, void *context)
{
    struct front_door *door = context;
    struct error err;
    if (failure || !install(door, &door->candidate, &err)) {
        warn(failure ? failure : err.text);
    } else if (door->phase != HAPROXY_ABSENT) {
        log_info("reloading the front door");
        haproxy_backend_reload(door->backend);
    }
    version_clear(&door->candidate);
    update_backend(door);
    door->settings.on_change(door->settings.context);
}

static bool renew(struct front_door *door, struct error *err)
{
    CLEANUP(version_clear) struct version version = {0};
    bool is_made = make_version(door, &version, err);
    if (is_made && text_equal(version.digest, door->candidate.digest))
        return true;
    haproxy_check_cancel(&door->check);
    version_clear(&door->candidate);
    if (!is_made)
        return false;
    /* The server may be a new one, whose folder was filled before the last change. */
    if (text_equal(version.digest, door->digest))
        return write_authorities(door, &version, err);
    struct haproxy_check_request request = {version.files, door->inputs.haproxy, door->inputs.base};
    if (!haproxy_check_start(door->settings.loop, &request, on_checked, door, &door->check, err))
        return false;
    door->candidate = version;
    version = (struct version){0};
    return true;
}

void front_door_refresh(struct front_door *door)
{
    struct error err;
    if (!renew(door, &err))
        warn(err.text);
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
    CLEANUP(version_clear) struct version version = {0};
    struct front_door *made = memory_alloc(sizeof *made);
    *made = (struct front_door){
        .settings = *settings,
        .inputs = inputs,
        .poller = file_poller_new(),
        .backend = haproxy_backend_new(settings->loop, &made->folder, FIRST_SLOT,
                                       settings->on_change, settings->context),
    };
    if (!runtime_create(inputs.base, &made->folder, err) ||
        !haproxy_files_write_slot(FIRST_SLOT, &made->folder, err) ||
        !make_version(made, &version, err) || !install(made, &version, err)) {
        front_door_free(made);
        return false;
    }
    file_poller_start(made->poller, settings->loop, on_source_changed, made);
    *door = made;
    return true;
}

void front_door_free(struct front_door *door)
{
    if (!door)
        return;
    haproxy_check_cancel(&door->check);
    version_clear(&door->candidate);
    haproxy_backend_free(door->backend);
    file_poller_free(door->poller);
    runtime_remove(&door->folder);
    free(door->digest);
    free(door);
}
