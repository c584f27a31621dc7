#include "admission/config/lists.h"

#include "admission/config/known.h"
#include "admission/config/webhook.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <string.h>

/* One direction, on or off. An argument replaces what the typed fields ask for. */
struct wishes {
    const char *flag;
    struct values typed;
    struct values arguments;
};

struct lists {
    struct plan *plan;
    struct wishes on;
    struct wishes off;
    struct texts available;
    struct texts on_by_default;
};

static const struct values *in_effect(const struct wishes *wishes)
{
    return wishes->arguments.count > 0 ? &wishes->arguments : &wishes->typed;
}

static void add_field(struct lists *lists, struct wishes *wishes, const char *path)
{
    FOR_EACH(value, &config_field(lists->plan->config, path)->values)
        LIST_APPEND(lists->plan->arena, &wishes->typed, *value);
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
    FOR_EACH(entry, entries) {
        struct wishes *wishes = entry->forced_off ? &lists->off : &lists->on;
        LIST_APPEND(plan->arena, &wishes->typed, {.text = entry->name, .origin = entry->origin});
    }
    add_field(lists, &lists->on, "admission.enabledPlugins");
    add_field(lists, &lists->off, "admission.disabledPlugins");
    add_order_override(lists, "admissionConfig.pluginOrderOverride");
    add_order_override(lists, "kubernetesMasterConfig.admissionConfig.pluginOrderOverride");
    lists->on.arguments = plan_items(plan->arena, plan, lists->on.flag);
    lists->off.arguments = plan_items(plan->arena, plan, lists->off.flag);

    const struct wishes *longer =
        lists->on.arguments.count > lists->off.arguments.count ? &lists->on : &lists->off;
    return longer->arguments.count == 0 ||
           setting_check_count(&plan->findings, longer->arguments.items[0].origin,
                               longer->arguments.count);
}

static struct finding *report(struct lists *lists, enum fate fate, const struct value *wish,
                              const char *reason)
{
    struct finding *finding =
        findings_add(&lists->plan->findings, fate, wish->origin, "%s", reason);
    finding->subject = text_ends(wish->origin.path, wish->text) ? NULL : wish->text;
    finding->name = fate == FATE_UNENFORCED ? known_plugin_short_name(wish->text) : NULL;
    return finding;
}

/* OpenShift has renamed its plugins, so any prefix will do. */
static const struct value *find_by_short_name(const struct values *wishes, const char *name)
{
    FOR_EACH(wish, wishes)
        if (text_equal(known_plugin_short_name(wish->text), known_plugin_short_name(name)))
            return wish;
    return NULL;
}

static void report_unknown(struct lists *lists, const struct value *wish)
{
    struct arena *arena = lists->plan->arena;
    struct texts names = known_plugin_names(arena);
    FOR_EACH(name, &lists->available)
        texts_add(arena, &names, *name);
    report(lists, FATE_INVALID, wish,
           arena_format(arena, "no such admission plugin in %s or in OpenShift%s",
                        plan_binary_name(lists->plan),
                        spelling_suggest(arena, &names, known_plugin_short_name(wish->text),
                                         "; remove it")));
}

/* A plugin that the binary lacks is off whatever happens. What matters is whether it was wanted. */
static void judge_absent(struct lists *lists, const struct values *wishes)
{
    bool wanted = wishes == &lists->on.typed || wishes == &lists->on.arguments;
    FOR_EACH(wish, wishes) {
        if (texts_has(&lists->available, wish->text) || known_plugin_is_quota(wish->text))
            continue;
        const struct known_plugin *known = known_plugin_find(wish->text);
        bool off =
            !wanted || find_by_short_name(&lists->off.arguments, wish->text) ||
            (wishes == &lists->on.typed && find_by_short_name(&lists->off.typed, wish->text));
        if (!known)
            report_unknown(lists, wish);
        else if (off)
            report(lists, FATE_IGNORED, wish,
                   "forced off, and this kube-apiserver lacks it anyway");
        else
            report(lists, known->fate, wish, known->consequence);
    }
}

static bool allows_every_address(struct lists *lists, const struct setting *networks)
{
    bool everything = false;
    bool excludes = false;
    FOR_EACH(network, &networks->values) {
        int prefix_length = -1;
        excludes = excludes || network->text[0] == '!';
        if (!address_parse_network(network->text + (network->text[0] == '!'), &prefix_length))
            report(lists, FATE_INVALID, network, "not a network; write it like 192.0.2.0/24");
        everything = everything || (prefix_length == 0 && !strchr(network->text, ':'));
    }
    return everything && !excludes;
}

/* OpenShift 3 had these plugins on without naming them. The field shows that it relied on one. */
static void judge_unnamed_guards(struct lists *lists)
{
    static const struct {
        const char *path;
        const char *plugin;
    } guards[] = {
        {"projectConfig.securityAllocator", "SecurityContextConstraint"},
        {"projectConfig.defaultNodeSelector", "OriginPodNodeEnvironment"},
        {"networkConfig.externalIPNetworkCIDRs", "ExternalIPRanger"},
    };
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        const struct setting *setting = config_field(lists->plan->config, guards[i].path);
        struct value wish = {.text = guards[i].plugin, .origin = setting->origin};
        if (!setting->node)
            continue;
        if (text_equal(wish.text, "ExternalIPRanger") && allows_every_address(lists, setting))
            report(lists, FATE_IGNORED, &wish, "every address is allowed, as it is upstream");
        else if (find_by_short_name(&lists->off.typed, wish.text) ||
                 find_by_short_name(&lists->off.arguments, wish.text))
            report(lists, FATE_IGNORED, &wish, "the plugin that reads this field is forced off");
        else
            report(lists, FATE_UNENFORCED, &wish, known_plugin_find(wish.text)->consequence);
    }
}

static const char *argument_place(const struct lists *lists, const struct wishes *wishes)
{
    return origin_format(lists->plan->arena, plan_flag(lists->plan, wishes->flag)->origin);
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
        report(lists, FATE_INVALID, off,
               arena_format(arena, "off here, but on at %s; keep one of them",
                            origin_format(arena, on->origin)));
    else if (forced_off && runs)
        report(lists, FATE_INVALID, forced_off,
               arena_format(arena,
                            "forced off here, but %s replaces the list and leaves it on; "
                            "name it there too",
                            argument_place(lists, &lists->off)));
    else if (forced_on && !runs)
        report(lists, FATE_UNENFORCED, forced_on,
               arena_format(arena,
                            "on here, but %s replaces the list and leaves it off; name it "
                            "there too",
                            argument_place(lists, &lists->on)));
}

static const struct value *find_quota(const struct wishes *wishes)
{
    FOR_EACH(wish, &wishes->arguments)
        if (known_plugin_is_quota(wish->text))
            return wish;
    FOR_EACH(wish, &wishes->typed)
        if (known_plugin_is_quota(wish->text))
            return wish;
    return NULL;
}

/* It is on by default, is never passed to the binary, and works through a webhook. */
static void judge_quota(struct lists *lists)
{
    const struct known_plugin *known = known_plugin_find("ClusterResourceQuota");
    const struct value *wanted = find_quota(&lists->on);
    const struct value *no_webhooks = values_find(in_effect(&lists->off), WEBHOOK_PLUGIN);
    if (find_quota(&lists->off))
        return;
    lists->plan->enforces_quota = !no_webhooks;
    if (no_webhooks && wanted)
        report(lists, FATE_UNENFORCED, wanted, known->consequence)->name = known->name;
    else if (no_webhooks)
        report(lists, FATE_DROPPED, no_webhooks, known->consequence);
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
static void set_flag(struct lists *lists, const struct wishes *wishes)
{
    struct plan *plan = lists->plan;
    struct values wanted = {0};
    FOR_EACH(wish, in_effect(wishes))
        LIST_APPEND(plan->arena, &wanted, *wish);
    if (wishes == &lists->on)
        add_pinned(lists, &wanted);
    if (wanted.count == 0)
        return;
    struct flag *flag = plan_open_flag(plan, wishes->flag, wanted.items[0].origin);
    flag->values = (struct values){0};
    FOR_EACH(name, &lists->available) {
        const struct value *wish = values_find(&wanted, *name);
        if (wish)
            LIST_APPEND(plan->arena, &flag->values, *wish);
    }
}

void plugin_lists_plan(struct plan *plan, const struct plugin_entries *entries)
{
    struct lists lists = {
        .plan = plan,
        .on = {.flag = "enable-admission-plugins"},
        .off = {.flag = "disable-admission-plugins"},
        .available = capabilities_list(plan->arena, plan->binary, "plugins"),
        .on_by_default = capabilities_list(plan->arena, plan->binary, "defaultPlugins"),
    };
    texts_sort(&lists.available);
    if (!gather(&lists, entries))
        return;
    judge_absent(&lists, &lists.on.typed);
    judge_absent(&lists, &lists.on.arguments);
    judge_absent(&lists, &lists.off.typed);
    judge_absent(&lists, &lists.off.arguments);
    judge_unnamed_guards(&lists);
    judge_quota(&lists);
    FOR_EACH(name, &lists.available)
        judge_conflict(&lists, *name);
    set_flag(&lists, &lists.on);
    set_flag(&lists, &lists.off);
}
