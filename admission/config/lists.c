#include "admission/config/lists.h"

#include "admission/config/guards.h"
#include "admission/config/known.h"
#include "admission/config/webhook.h"
#include "lib/base/text.h"

/* One direction, on or off. An argument replaces what the typed fields ask for. */
struct requests {
    const char *flag;
    struct values typed;
    struct values arguments;
};

struct lists {
    struct plan *plan;
    struct requests on;
    struct requests off;
    struct texts available;
    struct texts on_by_default;
};

static const struct values *in_effect(const struct requests *requests)
{
    return requests->arguments.count > 0 ? &requests->arguments : &requests->typed;
}

static void add_field(struct lists *lists, struct requests *requests, const char *path)
{
    FOR_EACH(value, &config_field(lists->plan->config, path)->values)
        LIST_APPEND(lists->plan->arena, &requests->typed, *value);
}

static void add_order_override(struct lists *lists, const char *path)
{
    const struct setting *order = config_field(lists->plan->config, path);
    if (order->node)
        findings_add(&lists->plan->findings, FATE_DROPPED, order->origin,
                     "the plugins named here are on, but kube-apiserver keeps its own order, and "
                     "its default plugins");
    add_field(lists, &lists->on, path);
}

static bool gather(struct lists *lists, const struct plugin_entries *entries)
{
    struct plan *plan = lists->plan;
    lists->on.flag = "enable-admission-plugins";
    lists->off.flag = "disable-admission-plugins";
    FOR_EACH(entry, entries) {
        struct requests *requests = entry->forced_off ? &lists->off : &lists->on;
        LIST_APPEND(plan->arena, &requests->typed, {.text = entry->name, .origin = entry->origin});
    }
    add_field(lists, &lists->on, "admission.enabledPlugins");
    add_field(lists, &lists->off, "admission.disabledPlugins");
    add_order_override(lists, "admissionConfig.pluginOrderOverride");
    add_order_override(lists, "kubernetesMasterConfig.admissionConfig.pluginOrderOverride");
    lists->on.arguments = plan_items(plan->arena, plan, lists->on.flag);
    lists->off.arguments = plan_items(plan->arena, plan, lists->off.flag);

    const struct requests *longer =
        lists->on.arguments.count > lists->off.arguments.count ? &lists->on : &lists->off;
    return longer->arguments.count == 0 ||
           setting_check_count(&plan->findings, longer->arguments.items[0].origin,
                               longer->arguments.count);
}

/* OpenShift has renamed its plugins, so any prefix will do. */
static const struct value *find_by_short_name(const struct values *requests, const char *name)
{
    FOR_EACH(request, requests)
        if (text_equal(known_plugin_short_name(request->text), known_plugin_short_name(name)))
            return request;
    return NULL;
}

static bool is_overruled(const struct lists *lists, const struct values *requests,
                         const struct value *request)
{
    return find_by_short_name(&lists->off.arguments, request->text) ||
           (requests == &lists->on.typed && find_by_short_name(&lists->off.typed, request->text));
}

/* A plugin that the binary lacks is off whatever happens. What matters is whether it was wanted.
 * An unknown one that is forced off may be a newer release's, unless it is a near miss. */
static void judge_absent(struct lists *lists, const struct values *requests)
{
    bool wanted = requests == &lists->on.typed || requests == &lists->on.arguments;
    FOR_EACH(request, requests) {
        if (texts_has(&lists->available, request->text) || known_plugin_is_quota(request->text))
            continue;
        const struct known_plugin *known = known_plugin_find(request->text);
        if (!known && (wanted || plugin_is_misspelt(lists->plan, request->text)))
            plugin_report_unknown(lists->plan, request);
        else if (!wanted || is_overruled(lists, requests, request))
            plugin_report(lists->plan, FATE_IGNORED, request,
                          "forced off, and this kube-apiserver lacks it anyway");
        else if (guard_find(known_plugin_short_name(request->text)) == GUARD_COUNT)
            plugin_report(lists->plan, known->fate, request, known->consequence);
    }
}

static const char *argument_place(const struct lists *lists, const struct requests *requests)
{
    return origin_format(lists->plan->arena, plan_flag(lists->plan, requests->flag)->origin);
}

static void judge_conflict(struct lists *lists, const char *name)
{
    struct arena *arena = lists->plan->arena;
    const struct value *on = values_find(in_effect(&lists->on), name);
    const struct value *off = values_find(in_effect(&lists->off), name);
    const struct value *forced_on = values_find(&lists->on.typed, name);
    const struct value *forced_off = values_find(&lists->off.typed, name);
    bool runs = !off && (on || texts_has(&lists->on_by_default, name));
    if (on && off)
        plugin_report(lists->plan, FATE_INVALID, off,
                      arena_format(arena, "off here, but on at %s; keep one of them",
                                   origin_format(arena, on->origin)));
    else if (forced_off && runs)
        plugin_report(lists->plan, FATE_INVALID, forced_off,
                      arena_format(arena,
                                   "forced off here, but %s replaces the list and leaves it on; "
                                   "name it there too",
                                   argument_place(lists, &lists->off)));
    else if (forced_on && !runs)
        plugin_report(lists->plan, FATE_UNENFORCED, forced_on,
                      arena_format(arena,
                                   "on here, but %s replaces the list and leaves it off; name it "
                                   "there too",
                                   argument_place(lists, &lists->on)));
}

static const struct value *find_named(const struct requests *requests, const char *name)
{
    const struct value *argument = find_by_short_name(&requests->arguments, name);
    return argument ? argument : find_by_short_name(&requests->typed, name);
}

static const struct value *find_webhooks_off(const struct lists *lists, enum webhook_kind kind)
{
    return values_find(in_effect(&lists->off), webhook_plugin_name(kind));
}

/* It is on by default, is never passed to the binary, and works through a webhook. */
static void judge_quota(struct lists *lists)
{
    const struct known_plugin *known = known_plugin_find("ClusterResourceQuota");
    const struct value *wanted = find_named(&lists->on, known->name);
    const struct value *no_webhooks = find_webhooks_off(lists, WEBHOOK_VALIDATING);
    if (find_named(&lists->off, known->name))
        return;
    lists->plan->enforces_quota = !no_webhooks;
    lists->plan->counts_devices = capabilities_minor_version(lists->plan->binary) >= 34 &&
                                  plan_gate_is_on(lists->plan, "DRAExtendedResource");
    lists->plan->validates_quotas = !find_named(&lists->off, "ValidateClusterResourceQuota");
    if (no_webhooks && (wanted || lists->plan->profile != PROFILE_PLAIN_TESTS))
        plugin_report(lists->plan, FATE_UNENFORCED, wanted ? wanted : no_webhooks,
                      known->consequence)
            ->name = known->name;
    else if (no_webhooks)
        plugin_report(lists->plan, FATE_DROPPED, no_webhooks, known->consequence);
}

static void add_guard_requests(const struct lists *lists, const struct values *on,
                               struct guard_requests *requests)
{
    FOR_EACH(request, on) {
        enum guard_id id = guard_find(known_plugin_short_name(request->text));
        if (id < GUARD_COUNT && known_plugin_find(request->text) &&
            !is_overruled(lists, on, request))
            LIST_APPEND(lists->plan->arena, &requests->on[id], *request);
    }
}

static void judge_guards(const struct lists *lists, const struct plugin_entries *entries)
{
    struct guard_requests requests = {.lacks_webhooks =
                                          find_webhooks_off(lists, WEBHOOK_VALIDATING) ||
                                          find_webhooks_off(lists, WEBHOOK_MUTATING)};
    add_guard_requests(lists, &lists->on.typed, &requests);
    add_guard_requests(lists, &lists->on.arguments, &requests);
    for (enum guard_id id = 0; id < GUARD_COUNT; id++) {
        const struct value *off = find_by_short_name(&lists->off.arguments, guard_of(id)->name);
        requests.off[id] = off ? off : find_by_short_name(&lists->off.typed, guard_of(id)->name);
    }
    guards_plan(lists->plan, &requests, entries);
}

/* Both plugins, even for quota alone: another replica may have a guard on, and share its rules. */
static void wire_webhooks(const struct lists *lists)
{
    struct plan *plan = lists->plan;
    for (enum webhook_kind kind = 0; kind < WEBHOOK_KINDS; kind++)
        plan->webhooks[kind].may_call_davit =
            (plan->enforces_quota || !guard_set_is_empty(plan->guards)) &&
            !find_webhooks_off(lists, kind);
}

static void add_pinned(const struct lists *lists, struct values *enabled)
{
    static const char *const pinned[] = {"NodeRestriction", "OwnerReferencesPermissionEnforcement",
                                         "PodNodeSelector", "PodTolerationRestriction"};
    for (size_t i = 0; i < COUNT_OF(pinned); i++)
        if (!values_find(&lists->on.typed, pinned[i]) &&
            !values_find(&lists->off.typed, pinned[i]) &&
            !values_find(&lists->off.arguments, pinned[i]))
            LIST_APPEND(lists->plan->arena, enabled,
                        {.text = pinned[i], .origin = {.path = "pinned: OpenShift has it on"}});
}

/* In the order of the names, each once, and only those that the binary has. */
static void set_flag(struct lists *lists, const struct requests *requests)
{
    struct plan *plan = lists->plan;
    struct values wanted = {0};
    FOR_EACH(request, in_effect(requests))
        LIST_APPEND(plan->arena, &wanted, *request);
    if (requests == &lists->on)
        add_pinned(lists, &wanted);
    if (wanted.count == 0)
        return;
    struct flag *flag = plan_open_flag(plan, requests->flag, wanted.items[0].origin);
    flag->values = (struct values){0};
    FOR_EACH(name, &lists->available) {
        const struct value *request = values_find(&wanted, *name);
        if (request)
            LIST_APPEND(plan->arena, &flag->values, *request);
    }
}

void plugin_lists_plan(struct plan *plan, const struct plugin_entries *entries)
{
    struct lists lists = {
        .plan = plan,
        .available = capabilities_list(plan->arena, plan->binary, "plugins"),
        .on_by_default = capabilities_list(plan->arena, plan->binary, "defaultPlugins"),
    };
    texts_sort(&lists.available);
    if (!gather(&lists, entries)) {
        guards_plan(plan, &(struct guard_requests){0}, entries);
        return;
    }
    judge_absent(&lists, &lists.on.typed);
    judge_absent(&lists, &lists.on.arguments);
    judge_absent(&lists, &lists.off.typed);
    judge_absent(&lists, &lists.off.arguments);
    judge_quota(&lists);
    judge_guards(&lists, entries);
    wire_webhooks(&lists);
    FOR_EACH(name, &lists.available)
        judge_conflict(&lists, *name);
    set_flag(&lists, &lists.on);
    set_flag(&lists, &lists.off);
}

void plugin_lists_plan_guards(struct plan *plan, const struct plugin_entries *entries)
{
    struct lists lists = {.plan = plan};
    if (gather(&lists, entries))
        judge_guards(&lists, entries);
}
