#include "launcher/supervisor/parts.h"
#include "lib/base/prometheus.h"

static void add_children(const struct supervisor *supervisor, struct buffer *text)
{
    static const char *const metrics[][2] = {
        {"davit_child_ready", "Whether the child is ready."},
        {"davit_child_restarts_total", "Restarts of the child after a failure."},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        prometheus_describe(text, metrics[i][0], metrics[i][1]);
        for (enum role role = 0; role < ROLE_SPARE; role++) {
            const struct keeper *keeper = supervisor->keepers[role];
            const uint64_t values[COUNT_OF(metrics)] = {!snapshot_problem(keeper),
                                                        keeper->restarts};
            if (keeper->state->phase != PHASE_UNUSED)
                prometheus_add_sample(text, metrics[i][0], "child", role_name(role),
                                      (int64_t)values[i]);
        }
    }
}

static void add_reloads(const struct reload *reload, struct buffer *text)
{
    prometheus_describe(text, "davit_reloads_total", "Reloads that have ended, by result.");
    for (enum reload_result result = 0; result < RELOAD_RESULTS; result++)
        prometheus_add_sample(text, "davit_reloads_total", "result", reload_result_name(result),
                              (int64_t)reload->counts[result]);
    prometheus_describe(text, "davit_last_reload_successful",
                        "0 while the config on disk is not the one in force.");
    buffer_format(text, "davit_last_reload_successful %d\n", !reload->reason);
}

static void add_certificates(struct expiry *expiry, struct buffer *text)
{
    static const char *const metrics[][2] = {
        {"davit_certificate_expiry_timestamp_seconds", "When the certificate ends."},
        {"davit_certificate_expires_soon", "Whether the certificate is near its end, or past it."},
    };
    expiry_refresh(expiry);
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        prometheus_describe(text, metrics[i][0], metrics[i][1]);
        FOR_EACH(entry, expiry) {
            const int64_t values[COUNT_OF(metrics)] = {entry->validity.until,
                                                       pem_ends_soon(entry->validity, time(NULL))};
            prometheus_add_sample(text, metrics[i][0], "path", entry->certificate->path.text,
                                  values[i]);
        }
    }
}

static void add_hooks(const struct runner *runner, struct buffer *text)
{
    static const char *const metrics[][2] = {
        {"davit_hook_ready", "Whether the hook is ready."},
        {"davit_hook_runs_total", "Runs of the hook that have ended."},
        {"davit_hook_failures_total", "Runs of the hook that failed."},
        {"davit_hook_bad_objects", "Objects that the hook has reported and cannot handle."},
    };
    AUTO_ARENA struct arena arena = {0};
    struct hook_statuses hooks = runner_status(&arena, runner);
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        prometheus_describe(text, metrics[i][0], metrics[i][1]);
        FOR_EACH(hook, &hooks) {
            const uint64_t values[COUNT_OF(metrics)] = {hook->health == HOOK_READY, hook->runs,
                                                        hook->failures,
                                                        json_object_size(hook->notices)};
            prometheus_add_sample(text, metrics[i][0], "hook", hook->name, (int64_t)values[i]);
        }
    }
    runner_add_metrics(runner, text);
}

void metrics_format(struct supervisor *supervisor, struct buffer *text)
{
    prometheus_describe(text, "davit_build_info", "The version of davit.");
    prometheus_add_sample(text, "davit_build_info", "version", DAVIT_VERSION, 1);
    prometheus_describe(text, "davit_ready", "Whether /readyz passes.");
    buffer_format(text, "davit_ready %d\n", lifecycle_is_ready(&supervisor->state));
    add_children(supervisor, text);
    add_reloads(&supervisor->reload, text);
    add_certificates(&supervisor->expiry, text);
    add_hooks(supervisor->runner, text);
}
