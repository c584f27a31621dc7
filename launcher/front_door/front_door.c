/* Keeps the files that HAProxy reads in step with the plan, the certificates and the console. */
#include "launcher/front_door/haproxy_files.h"
#include "launcher/supervisor/parts.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/local.h"
#include "patches/front_door/plan.h"

#include <stdlib.h>

static const char *digest(struct arena *arena, const struct haproxy_files *made)
{
    struct texts digests = {0};
    FOR_EACH(file, &made->files)
        texts_add(arena, &digests, pki_digest(arena, file->text));
    return texts_join(arena, &digests, "");
}

/* Sets `*has_changed` if HAProxy has new files to load. */
static bool write_files(struct supervisor *supervisor, bool *has_changed, struct error *err)
{
    struct door *door = &supervisor->door;
    const struct revision *revision = supervisor->current;
    const struct console_location *console = runner_console(supervisor->runner);
    AUTO_ARENA struct arena arena = {0};
    struct door_facts facts = {.console_url =
                                   console->url ? console->url : revision->plan->console_url,
                               .console_service = {console->host, console->port}};
    struct haproxy_files made;
    struct texts sources = haproxy_files_sources(&arena, revision->plan);
    const char *authorities = NULL;
    lookout_mark(&door->lookout, &sources);
    if (!haproxy_files_make(&arena, revision->plan, &supervisor->secrets, facts, &made, err))
        return false;
    const char *new_digest = digest(&arena, &made);
    *has_changed = !text_equal(new_digest, door->digest);
    if (!*has_changed)
        return true;
    if (!haproxy_files_check(&made, revision->programs[ROLE_DOOR].path,
                             folders_runtime(&arena, &supervisor->settings->folders), err) ||
        !haproxy_files_make_authorities(&arena, revision->plan, &supervisor->secrets, &authorities,
                                        err) ||
        !runtime_write(&revision->runtime, DOOR_AUTHORITIES, authorities, err) ||
        !haproxy_files_write(&made, &door->folder, err))
        return false;
    door->authorities_hash = made.authorities_hash;
    memory_set_text(&door->digest, new_digest);
    return true;
}

void door_refresh(struct supervisor *supervisor)
{
    bool has_changed = false;
    struct error err;
    if (!supervisor->door.timer)
        return;
    if (!write_files(supervisor, &has_changed, &err)) {
        log_warning("the front door stays as it is: %s", err.text);
    } else if (has_changed && phase_has_process(supervisor->state.children[ROLE_DOOR].phase)) {
        log_info("reloading the front door");
        supervisor->door.reload_at_ms = clock_now_ms();
        supervisor->door.is_steered = false;
        steering_restart(supervisor);
    }
}

void door_on_source_changed(void *supervisor)
{
    door_refresh(supervisor);
    supervisor_advance(supervisor);
}

struct command_line door_command(struct arena *arena, const struct supervisor *supervisor)
{
    struct command_line command = {
        .program = supervisor->current->programs[ROLE_DOOR].path,
        .arguments = texts_split(
            arena, "-W -db -f " DOOR_CONFIG " -S unix@" DOOR_MASTER_SOCKET ",mode,600 -C", " "),
        .environment = process_environment(arena, NULL),
    };
    texts_add(arena, &command.arguments, supervisor->door.folder.path);
    return command;
}

struct http_peer door_peer(struct arena *arena, const struct door *door)
{
    return (struct http_peer){
        .url = "http://door",
        .socket = local_path(arena, door->folder.path, door->folder.lock, DOOR_HEALTH_SOCKET)};
}

bool door_open(struct supervisor *supervisor, struct error *err)
{
    struct door *door = &supervisor->door;
    AUTO_ARENA struct arena arena = {0};
    bool has_changed = false;
    steering_open(supervisor);
    /* Where nothing listens, until the first server is ready in the other. */
    door->slot = 1;
    if (!runtime_create(folders_runtime(&arena, &supervisor->settings->folders), &door->folder,
                        err) ||
        !haproxy_files_write_slot(door->slot, &door->folder, err) ||
        !write_files(supervisor, &has_changed, err))
        return false;
    lookout_start(&door->lookout, supervisor->loop, door_on_source_changed, supervisor);
    return true;
}

void door_close(struct supervisor *supervisor)
{
    struct door *door = &supervisor->door;
    if (!door->timer)
        return;
    line_request_cancel(&door->line_request);
    lookout_clear(&door->lookout);
    runtime_remove(&door->folder);
    event_free(door->timer);
    arena_clear(&door->round_arena);
    free(door->digest);
}
