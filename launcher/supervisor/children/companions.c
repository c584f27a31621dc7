/* kube-controller-manager and kube-scheduler, which differ only in their plans. */
#include "flags/companion.h"
#include "launcher/prepare/preflight_companion.h"
#include "launcher/supervisor/children/error_origin.h"
#include "launcher/supervisor/children/table.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"

#include <string.h>

enum {
    STOP_TIMEOUT_MS = 5000
};

static enum companion_kind kind_of(const struct child_type *type)
{
    return text_equal(type->name, companion_program(COMPANION_SCHEDULER)) ? COMPANION_SCHEDULER
                                                                          : COMPANION_CONTROLLERS;
}

static const struct plan *plan_of(const struct child_launch *launch)
{
    return launch->plan->companions[kind_of(launch->type)];
}

static const char *prepare(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries)
{
    (void)binaries; /* its plan itself needed the binary */
    enum companion_kind kind = kind_of(type);
    if (!planning->plan->companions[kind])
        return NULL;
    preflight_check_companion(planning->plan, planning->plan->companions[kind]);
    return planning->companions[kind].path;
}

static const char *port_of(struct arena *arena, const struct child_launch *launch)
{
    const char *chosen = plan_text(plan_of(launch), "secure-port");
    return chosen
               ? chosen
               : arena_format(arena, "%d", launch->secrets->companions[kind_of(launch->type)].port);
}

static void make_command(struct arena *arena, const struct child_launch *launch,
                         struct command_line *command)
{
    command->arguments = plan_arguments(arena, plan_of(launch), launch->folder);
    if (!plan_flag(plan_of(launch), "secure-port"))
        texts_add(arena, &command->arguments,
                  arena_format(arena, "--secure-port=%s", port_of(arena, launch)));
    command->environment = process_environment(arena, NULL);
}

static bool make_files(const struct child_launch *launch, struct plan_files *files,
                       struct error *err)
{
    (void)err;
    struct arena *arena = launch->plan->arena;
    const struct companion_secrets *own = &launch->secrets->companions[kind_of(launch->type)];
    struct http_peer server = {.url = plan_local_url(arena, launch->plan),
                               .host = OWN_SERVER_NAME,
                               .authority = launch->secrets->server.certificate,
                               .token = own->token};
    FOR_EACH(file, &plan_of(launch)->files)
        LIST_APPEND(arena, files, *file);
    LIST_APPEND(arena, files, {COMPANION_KUBECONFIG, kubeconfig_format(arena, "davit", &server)});
    LIST_APPEND(arena, files,
                {COMPANION_CERTIFICATE,
                 arena_format(arena, "%s%s", own->server.certificate, own->server.key)});
    return true;
}

static const char *fill_file(const struct child_launch *launch, const struct plan_file *file)
{
    if (!text_equal(file->name, COMPANION_SCHEDULER_CONFIG))
        return file->text;
    const struct value *given = plan_value(plan_of(launch), "kubeconfig");
    json_auto_t *config = json_loads(file->text, 0, NULL);
    json_object_set_new(json_open_object(config, "clientConnection"), "kubeconfig",
                        given->generated ? json_sprintf("%s/" COMPANION_KUBECONFIG, launch->folder)
                                         : json_printable(given->text));
    return json_to_pretty(launch->plan->arena, config);
}

static struct texts list_read_once(struct arena *arena, const struct child_launch *launch)
{
    return plan_paths(arena, plan_of(launch),
                      "kubeconfig root-ca-file service-account-private-key-file");
}

static bool read_peer(struct arena *arena, const struct child_launch *launch,
                      struct http_peer *peer, struct error *err)
{
    (void)err;
    const char *port = port_of(arena, launch);
    *peer = (struct http_peer){
        .url = arena_format(arena, "https://" COMPANION_SERVER_NAME ":%s", port),
        .dial = arena_format(arena, "127.0.0.1:%s", port),
        .authority = launch->secrets->companions[kind_of(launch->type)].server.certificate};
    return true;
}

static int64_t stop_timeout_ms(const struct plan *plan)
{
    (void)plan;
    return STOP_TIMEOUT_MS;
}

static struct error_origin find_error_origin(struct arena *arena, const struct plan *plan,
                                             const char *complaint)
{
    (void)arena;
    struct mention best = {0};
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        for (size_t i = 0; plan->companions[kind] && i < plan->companions[kind]->flags.count; i++) {
            const struct flag *flag = plan->companions[kind]->flags.items[i];
            error_origin_consider(&best, complaint, flag->name, flag->origin);
            FOR_EACH(value, &flag->values)
                error_origin_consider(&best, complaint, value->text, value->origin);
        }
    }
    bool is_network = strstr(complaint, "failed to listen") || strstr(complaint, "https://");
    return (struct error_origin){.origin = best.origin,
                                 .is_lasting = best.origin.file && !is_network};
}

/* Neither `needs` the server. They ride out its restart, where their own would cost a Lease's time.
 */
#define COMPANION(program)                                                                         \
    {                                                                                              \
        .name = (program),                                                                         \
        .waits_for = ROLE_BIT(ROLE_ETCD) | ROLE_BIT(ROLE_HAPROXY) | ROLE_BIT(ROLE_APISERVER),      \
        .is_client = true,                                                                         \
        .probe = {.ready = "/healthz",                                                             \
                  .healthy = "/healthz",                                                           \
                  .alive = "/healthz",                                                             \
                  .period_ms = 15000},                                                             \
        .prepare = prepare, .make_command = make_command, .read_peer = read_peer,                  \
        .stop_timeout_ms = stop_timeout_ms, .make_files = make_files, .fill_file = fill_file,      \
        .list_read_once = list_read_once, .find_error_origin = find_error_origin,                  \
    }

const struct child_type controllers_child = COMPANION("kube-controller-manager");
const struct child_type scheduler_child = COMPANION("kube-scheduler");
