#include "launcher/test_cluster/cluster_defaults.h"

#include "flags/controllers.h"
#include "launcher/prepare/binaries.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

/* Variables rather than flags, because an etcd that lacks one then only warns. */
static const char *const variables[][2] = {
    /* A new member waits out one election before it serves. */
    {"ETCD_HEARTBEAT_INTERVAL", "5"},
    {"ETCD_ELECTION_TIMEOUT", "25"},
    {"ETCD_UNSAFE_NO_FSYNC", "true"},
    /* kube-apiserver spends much of its start collecting garbage. */
    {"GOGC", "400"},
};

void cluster_defaults_set_environment(void)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        setenv(variables[i][0], variables[i][1], false);
}

static bool mentions(const struct plan *plan, const char *flag, const char *word)
{
    struct values items = plan_items(plan->arena, plan, flag);
    FOR_EACH(item, &items)
        if (text_has_word(item->text, word))
            return true;
    return false;
}

static void add_item(struct plan *plan, const char *flag, const char *item, const char *why)
{
    struct origin origin = {.path = why};
    struct values *values = &plan_open_flag(plan, flag, origin)->values;
    LIST_APPEND(plan->arena, values, {.text = item, .origin = origin});
}

/* kube-apiserver's own test: older ones cannot be asked how far a watch has got. */
static bool etcd_reports_progress(struct arena *arena, const struct binary_settings *binaries)
{
    const int timeout_ms = 10000;
    struct texts hidden = texts_of(arena, "ETCD_VERSION="); /* it would clash with the flag */
    struct command_line command = {.arguments = texts_of(arena, "--version"),
                                   .environment = process_environment(arena, &hidden)};
    AUTO_BUFFER struct buffer output = {0};
    struct error err;
    int status = 0;
    if (!binaries_find_etcd(arena, binaries, &command.program, &err) ||
        !process_capture(&command, timeout_ms, &output, &status, &err))
        return false;
    struct texts words =
        texts_split(arena, text_after(buffer_text(&output), "etcd Version:"), " \n");
    const char *version = words.count > 0 ? words.items[0] : "";
    return strverscmp(version, "3.5.13") >= 0 ||
           (text_after(version, "3.4.") && strverscmp(version, "3.4.31") >= 0);
}

static void require_loopback(struct plan *plan, const char *host, struct origin origin)
{
    if (!address_is_loopback(host))
        findings_add(&plan->findings, FATE_INVALID, origin,
                     "a test cluster listens on loopback only, not on %s; use `davit run` for that",
                     host);
}

static void adjust_companion(struct plan *plan)
{
    static const char *const defaults[][3] = {
        {"leader-elect", "false", "test cluster: there is no other replica"},
        {"kube-api-qps", "1000", "test cluster: nobody else needs the server"},
        {"kube-api-burst", "1000", "test cluster: nobody else needs the server"},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (!plan_flag(plan, defaults[i][0]))
            add_item(plan, defaults[i][0], defaults[i][1], defaults[i][2]);
    plan_finish(plan);
}

void cluster_defaults_adjust_plan(struct plan *plan, const struct binary_settings *binaries)
{
    if (!plan->config->readable)
        return;
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        if (plan->companions[kind])
            adjust_companion(plan->companions[kind]);
    if (!controllers_has(plan->companions[COMPANION_CONTROLLERS], "serviceaccount") &&
        !mentions(plan, "enable-admission-plugins", "ServiceAccount") &&
        !mentions(plan, "disable-admission-plugins", "ServiceAccount"))
        add_item(plan, "disable-admission-plugins", "ServiceAccount",
                 "test cluster: nothing makes service accounts");
    const char *stage = capabilities_gate_stage(plan->binary, "WatchList");
    if (stage && text_ends(stage, "default=true") && plan->etcd.wanted &&
        !plan_flag(plan, "emulated-version") && !mentions(plan, "feature-gates", "WatchList") &&
        !etcd_reports_progress(plan->arena, binaries))
        add_item(plan, "feature-gates", "WatchList=false",
                 "test cluster: watches would time out on this etcd");
    plan_finish(plan);

    const struct value *bind = plan_value(plan, "bind-address");
    require_loopback(plan, plan_serving_address(plan).host,
                     bind ? bind->origin : (struct origin){.path = "servingInfo.bindAddress"});
    const struct setting *data = config_field(plan->config, "etcdConfig.storageDirectory");
    if (data->node && !text_equal(data->origin.file, plan->config->name))
        findings_add(&plan->findings, FATE_INVALID, data->origin,
                     "a test cluster's data is its own, and is deleted; use `davit run` for data "
                     "that lasts");
    if (plan->etcd.wanted) {
        require_loopback(plan, plan->etcd.clients.bound.host, plan->etcd.clients.origin);
        require_loopback(plan, plan->etcd.peers.bound.host, plan->etcd.peers.origin);
    }
}
