#include "launcher/supervisor/status.h"

#include "admission/plugins/table.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <unistd.h>

static const char *find_problem(const struct status_sources *sources, enum role role,
                                const struct service_status *service)
{
    const struct lifecycle *state = &sources->state->lifecycle;
    enum phase phase = service->state.phase;
    if (phase == PHASE_READY && role == ROLE_HAPROXY && state->is_door_behind)
        return front_door_state(sources->door).has_failed_reload
                   ? "could not load its new files"
                   : "holding requests until kube-apiserver is ready";
    if (role == ROLE_ETCD && state->is_storage_unfit)
        return datastore_problem(sources->datastore);
    if (phase == PHASE_READY)
        return service->state.is_unhealthy ? service->problem : NULL;
    if (phase == PHASE_DOWN && state->storage == STORAGE_AWAITED)
        return "waiting for etcd";
    if (!phase_has_process(phase))
        return "not running";
    if (phase == PHASE_STARTING)
        return service->state.is_serving && *service->problem ? service->problem : "starting";
    return "stopping";
}

struct child_statuses status_of_children(struct arena *arena, const struct status_sources *sources)
{
    struct child_statuses children = {0};
    for (enum role role = 0; role < ROLE_SPARE; role++) {
        struct service_status service = service_status(services_get(sources->services, role));
        if (service.state.phase != PHASE_UNUSED)
            LIST_APPEND(arena, &children,
                        {child_type_of(role)->name, find_problem(sources, role, &service),
                         service.pid, service.restarts, service.last_failure});
    }
    return children;
}

static const char *state_name(const struct status_sources *sources)
{
    if (sources->state->lifecycle.goal != GOAL_RUN)
        return "stopping";
    if (reload_is_under_way(sources->reload))
        return "reloading";
    if (lifecycle_is_ready(&sources->state->lifecycle))
        return "ready";
    return sources->state->has_been_ready ? "degraded" : "starting";
}

static const char *first_problem(struct arena *arena, const struct status_sources *sources)
{
    const struct run_state *state = sources->state;
    if (state->lifecycle.goal != GOAL_RUN)
        return state->failure ? arena_format(arena, "; %s", state->failure) : "";
    const char *outage = upkeep_report(datastore_upkeep(sources->datastore)).outage;
    if (outage && state->lifecycle.children[ROLE_ETCD].phase == PHASE_UNUSED &&
        state->lifecycle.children[ROLE_APISERVER].is_unhealthy)
        return arena_format(arena, "; %s", outage);
    struct child_statuses children = status_of_children(arena, sources);
    FOR_EACH(child, &children)
        if (child->problem)
            return arena_format(arena, "; %s: %s", child->name, child->problem);
    struct hook_statuses hooks = runner_status(arena, sources->runner);
    FOR_EACH(hook, &hooks)
        if (hook->health == HOOK_FAILING)
            return arena_format(arena, "; hook %s: %s", hook->name, hook->problem);
    const char *reason = reload_history(sources->reload)->reason;
    if (reason)
        return arena_format(arena, "; the last reload failed: %s", reason);
    const struct backup_schedule *backups = datastore_backups(sources->datastore);
    reason = backups ? backup_schedule_history(backups)->failure : NULL;
    if (reason)
        return arena_format(arena, "; the last backup failed: %s", reason);
    reason = datastore_record_failure(sources->datastore);
    return reason ? arena_format(arena, "; cannot record what serves the data: %s", reason) : "";
}

const char *status_summary(struct arena *arena, const struct status_sources *sources)
{
    /* Printable, because to systemd a line break starts another assignment. */
    return arena_take(arena, text_printable(arena_format(arena, "%s%.500s", state_name(sources),
                                                         first_problem(arena, sources))));
}

/* A server that listens on every address is known by its public one, unless that leads elsewhere.
 */
static const char *url_of(struct arena *arena, const struct plan *plan)
{
    struct address bound = plan_serving_address(plan);
    const char *public = setting_text(config_field(plan->config, "masterPublicURL"));
    struct url url;
    if (address_is_wildcard(bound.host) && public && address_parse_url(arena, public, &url) &&
        (url.address.port ? url.address.port : 443) == bound.port)
        return arena_format(arena, "https://%s",
                            address_format(arena, (struct address){url.address.host, bound.port}));
    return plan_local_url(arena, plan);
}

void status_log_ready(const struct status_sources *sources, int64_t elapsed_ms)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = reload_plan(sources->reload);
    const char *kubeconfig = reload_revision(sources->reload)->kubeconfig;
    bool is_first = !sources->state->has_been_ready;
    const char *url = url_of(&arena, plan);
    log_info("ready%s: kube-apiserver %s serves %s after %.1f s", is_first ? "" : " again",
             capabilities_version(plan->binary), url, (double)elapsed_ms / 1000);
    if (!is_first)
        return;
    if (kubeconfig)
        log_info("try: kubectl --kubeconfig %s get namespaces",
                 text_shell_quote(&arena, kubeconfig));
    else
        log_info("try, with a kubeconfig for this cluster: kubectl --server %s get namespaces",
                 text_shell_quote(&arena, url));
}

json_t *status_brief(const struct status_sources *sources)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = reload_plan(sources->reload);
    return json_pack("{s:s, s:s, s:s, s:o}", "state", state_name(sources), "summary",
                     status_summary(&arena, sources), "server", plan_local_url(&arena, plan),
                     "serverVersion", json_printable(capabilities_version(plan->binary)));
}

static json_t *optional_text(const char *text)
{
    return text ? json_printable(text) : NULL;
}

static json_t *describe_children(struct child_statuses children)
{
    json_t *list = json_array();
    FOR_EACH(child, &children)
        json_array_append_new(list, json_pack("{s:s, s:b, s:o*, s:o*, s:I, s:o*}", "name",
                                              child->name, "ready", !child->problem, "problem",
                                              optional_text(child->problem), "pid",
                                              child->pid ? json_integer(child->pid) : NULL,
                                              "restarts", (json_int_t)child->restarts,
                                              "lastFailure", optional_text(child->last_failure)));
    return list;
}

static json_t *describe_hooks(struct hook_statuses hooks)
{
    json_t *list = json_array();
    FOR_EACH(hook, &hooks)
        if (hook->is_shown)
            json_array_append_new(
                list,
                json_pack("{s:s, s:b, s:b, s:o*, s:o}", "name", hook->name, "ready", !hook->problem,
                          "off", hook->why_off != NULL, "problem", optional_text(hook->problem),
                          "warnings", hook->notices ? json_copy(hook->notices) : json_object()));
    return list;
}

static json_t *describe_hooks_off(struct hook_statuses hooks)
{
    json_t *reasons = json_object();
    FOR_EACH(hook, &hooks)
        if (hook->why_off)
            json_object_set_new(reasons, hook->name, json_string(hook->why_off));
    return reasons;
}

static json_t *describe_certificates(struct certificate_statuses certificates)
{
    json_t *list = json_array();
    FOR_EACH(certificate, &certificates)
        json_array_append_new(list, json_pack("{s:o, s:s, s:b}", "path",
                                              json_printable(certificate->path), "expires",
                                              clock_date(certificate->until).text, "expiresSoon",
                                              certificate->ends_soon));
    return list;
}

static json_t *describe_reload(const struct reload_history *history)
{
    if (history->ended == 0)
        return json_null();
    return json_pack("{s:s, s:s, s:o*}", "time", clock_date(history->ended).text, "result",
                     reload_result_name(history->result), "reason", optional_text(history->reason));
}

static json_t *describe_storage(struct upkeep_report report)
{
    const struct etcd_status *etcd = &report.facts.status;
    if (etcd->size_bytes == 0)
        return json_null();
    return json_pack("{s:b, s:b, s:o, s:I, s:I, s:o*, s:b, s:o*}", "up", report.is_up, "embedded",
                     report.facts.is_embedded, "version", json_printable(etcd->version),
                     "sizeBytes", (json_int_t)etcd->size_bytes, "inUseBytes",
                     (json_int_t)etcd->in_use_bytes, "quotaBytes",
                     etcd->quota_bytes > 0 ? json_integer(etcd->quota_bytes) : NULL, "alarm",
                     report.problem != NULL, "warning",
                     optional_text(report.problem ? report.problem : report.warning));
}

static json_t *describe_backups(const struct backup_schedule *backups)
{
    if (!backups)
        return json_null();
    const struct backup_history *history = backup_schedule_history(backups);
    struct date success = clock_date(history->last_success);
    return json_pack("{s:o*, s:s*, s:o*}", "file", optional_text(history->last_path), "lastSuccess",
                     history->last_path ? success.text : NULL, "failure",
                     optional_text(history->failure));
}

json_t *status_full(const struct status_sources *sources)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *status = status_brief(sources);
    json_object_update_new(
        status,
        json_pack("{s:b, s:i, s:s, s:o, s:o, s:o, s:o, s:o}", "ready",
                  lifecycle_is_ready(&sources->state->lifecycle), "pid", getpid(), "version",
                  DAVIT_VERSION, "configs", json_from_texts(&sources->settings->plan.configs),
                  "children", describe_children(status_of_children(&arena, sources)), "hooks",
                  describe_hooks(runner_status(&arena, sources->runner)), "certificates",
                  describe_certificates(certificate_expiry_status(&arena, sources->expiry)),
                  "lastReload", describe_reload(reload_history(sources->reload))));
    json_object_set_new(status, "hooksOff",
                        describe_hooks_off(runner_status(&arena, sources->runner)));
    json_object_set_new(status, "guards", guard_set_to_json(reload_plan(sources->reload)->guards));
    json_object_set_new(status, "storage",
                        describe_storage(upkeep_report(datastore_upkeep(sources->datastore))));
    json_object_set_new(status, "backup", describe_backups(datastore_backups(sources->datastore)));
    json_object_set_new(status, "recordFailure",
                        optional_text(datastore_record_failure(sources->datastore)));
    return status;
}
