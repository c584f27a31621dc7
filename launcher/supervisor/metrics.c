#include "launcher/supervisor/metrics.h"

#include "lib/base/prometheus.h"
#include "lib/base/text.h"

static void add_single(struct buffer *text, const char *name, const char *help, int64_t value)
{
    prometheus_describe(text, name, help);
    prometheus_add_sample(text, name, NULL, NULL, value);
}

static void add_version(struct buffer *text, const char *server, const char *version)
{
    struct prometheus_label labels[] = {{"server", server}, {"version", version}};
    if (text_is_set(version))
        prometheus_add_info(text, "davit_server_info", labels, COUNT_OF(labels));
}

static void add_versions(const struct plan *plan, struct upkeep_report storage, struct buffer *text)
{
    prometheus_describe(text, "davit_server_info", "The version of the server.");
    add_version(text, "etcd", storage.facts.status.version);
    add_version(text, "kube-apiserver", capabilities_version(plan->binary));
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        if (plan->companions[kind])
            add_version(text, plan->companions[kind]->program,
                        capabilities_version(plan->companions[kind]->binary));
}

static void add_children(struct child_statuses children, struct buffer *text)
{
    static const char *const metrics[][2] = {
        {"davit_child_ready", "Whether the child is ready."},
        {"davit_child_restarts_total", "Restarts of the child after a failure."},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        prometheus_describe(text, metrics[i][0], metrics[i][1]);
        FOR_EACH(child, &children) {
            const uint64_t values[COUNT_OF(metrics)] = {!child->problem, child->restarts};
            prometheus_add_sample(text, metrics[i][0], "child", child->name, (int64_t)values[i]);
        }
    }
}

static void add_reloads(const struct reload_history *history, struct buffer *text)
{
    prometheus_describe(text, "davit_reloads_total", "Reloads that have ended, by result.");
    for (enum reload_result result = 0; result < RELOAD_RESULTS; result++)
        prometheus_add_sample(text, "davit_reloads_total", "result", reload_result_name(result),
                              (int64_t)history->counts[result]);
    add_single(text, "davit_last_reload_successful",
               "0 while the config on disk is not the one in force.", !history->reason);
}

static void add_certificates(struct certificate_statuses certificates, struct buffer *text)
{
    static const char *const metrics[][2] = {
        {"davit_certificate_expiry_timestamp_seconds", "When the certificate ends."},
        {"davit_certificate_expires_soon", "Whether the certificate is near its end, or past it."},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        prometheus_describe(text, metrics[i][0], metrics[i][1]);
        FOR_EACH(certificate, &certificates) {
            const int64_t values[COUNT_OF(metrics)] = {certificate->until, certificate->ends_soon};
            prometheus_add_sample(text, metrics[i][0], "path", certificate->path, values[i]);
        }
    }
}

static void add_hooks(struct hook_statuses hooks, struct buffer *text)
{
    static const char *const metrics[][2] = {
        {"davit_hook_ready", "Whether the hook is ready."},
        {"davit_hook_runs_total", "Runs of the hook that have ended."},
        {"davit_hook_failures_total", "Runs of the hook that failed."},
        {"davit_hook_bad_objects", "Objects that the hook has reported and cannot handle."},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        prometheus_describe(text, metrics[i][0], metrics[i][1]);
        FOR_EACH(hook, &hooks) {
            const uint64_t values[COUNT_OF(metrics)] = {hook->health == HOOK_READY, hook->runs,
                                                        hook->failures,
                                                        json_object_size(hook->notices)};
            if (hook->is_shown || hook->runs > 0)
                prometheus_add_sample(text, metrics[i][0], "hook", hook->name, (int64_t)values[i]);
        }
    }
}

static void add_storage(const struct plan *plan, struct upkeep_report report, struct buffer *text)
{
    const struct etcd_status *etcd = &report.facts.status;
    /* davit may have no way to ask an external one, and then cannot tell. */
    if (plan->etcd.wanted || report.is_up || report.outage)
        add_single(text, "davit_etcd_up", "Whether a member of etcd serves.", report.is_up);
    if (!report.is_up || etcd->size_bytes == 0)
        return;
    add_single(text, "davit_etcd_size_bytes", "The size of etcd's database.", etcd->size_bytes);
    add_single(text, "davit_etcd_in_use_bytes", "How much of that holds data.", etcd->in_use_bytes);
    if (etcd->quota_bytes > 0)
        add_single(text, "davit_etcd_quota_bytes", "The size at which writes fail.",
                   etcd->quota_bytes);
    add_single(text, "davit_etcd_alarm", "Whether etcd has raised an alarm.",
               report.problem != NULL);
    add_single(text, "davit_etcd_defragmentations_total", "Defragmentations that davit has made.",
               (int64_t)report.defragmentations);
}

static void add_backups(const struct status_sources *sources, struct buffer *text)
{
    const struct backup_schedule *backups = datastore_backups(sources->datastore);
    if (!backups)
        return;
    const struct backup_history *history = backup_schedule_history(backups);
    if (sources->settings->backups.every_ms > 0)
        add_single(text, "davit_backup_interval_seconds", "The time between two scheduled backups.",
                   sources->settings->backups.every_ms / 1000);
    add_single(text, "davit_backup_last_success_timestamp_seconds",
               "When the newest backup was taken; 0 if there is none.", history->last_success);
    add_single(text, "davit_backup_failures_total", "Backups that have failed.",
               (int64_t)history->failures);
}

void metrics_add(const struct status_sources *sources, struct buffer *text)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = reload_plan(sources->reload);
    struct upkeep_report storage = upkeep_report(datastore_upkeep(sources->datastore));
    prometheus_describe(text, "davit_build_info", "The version of davit.");
    prometheus_add_sample(text, "davit_build_info", "version", DAVIT_VERSION, 1);
    add_versions(plan, storage, text);
    add_single(text, "davit_ready", "Whether /readyz passes.",
               lifecycle_is_ready(&sources->state->lifecycle));
    add_children(status_of_children(&arena, sources), text);
    add_reloads(reload_history(sources->reload), text);
    add_certificates(certificate_expiry_status(&arena, sources->expiry), text);
    add_storage(plan, storage, text);
    add_backups(sources, text);
    add_hooks(runner_status(&arena, sources->runner), text);
    runner_add_metrics(sources->runner, text);
}
