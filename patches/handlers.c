#include "patches/handlers.h"

#include "lib/base/text.h"
#include "patches/console.h"

#include <string.h>

enum {
    MAX_TEXT_LENGTH = 4096
};

static struct value take_text(struct plan *plan, const struct setting *setting, bool is_one_line)
{
    const char *text = setting_text(setting);
    if (text && (strlen(text) > MAX_TEXT_LENGTH || (is_one_line && text_has_control(text))))
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "the front door cannot carry this; keep it under %d bytes%s", MAX_TEXT_LENGTH,
                     is_one_line ? ", and write a control character as an escape" : "");
    return (struct value){text, setting->origin, false};
}

static struct agent_rules read_rules(struct plan *plan, const struct setting *list)
{
    static const struct record_field layout[] = {
        {"regex", TYPE_TEXT}, {"httpVerbs", TYPE_TEXTS}, {"rejectionMessage", TYPE_TEXT}};
    struct agent_rules rules = {0};
    for (size_t i = 0; list->node && i < list->node->count; i++) {
        struct setting entry = setting_member(plan->arena, list, &list->node->items[i]);
        struct setting parts[COUNT_OF(layout)];
        if (!setting_read_record(&plan->findings, &entry, layout, COUNT_OF(layout), parts))
            continue;
        FOR_EACH(verb, &parts[1].values)
            if (!address_is_name(verb->text))
                findings_add(&plan->findings, FATE_INVALID, verb->origin,
                             "not an HTTP method, such as GET");
        LIST_APPEND(
            plan->arena, &rules,
            {take_text(plan, &parts[0], true), parts[1].values, take_text(plan, &parts[2], false)});
    }
    return rules;
}

static void judge_user_agent_rules(struct plan *plan, const struct setting *setting)
{
    static const struct record_field layout[] = {{"requiredClients", TYPE_LIST},
                                                 {"deniedClients", TYPE_LIST},
                                                 {"defaultRejectionMessage", TYPE_TEXT}};
    struct setting parts[COUNT_OF(layout)];
    setting_read_record(&plan->findings, setting, layout, COUNT_OF(layout), parts);
    if (!parts[0].node && !parts[1].node) {
        if (parts[2].node)
            findings_add(&plan->findings, FATE_IGNORED, parts[2].origin,
                         "there is no rule to use it");
    } else if (plan->door.wanted) {
        plan->door.required = read_rules(plan, &parts[0]);
        plan->door.denied = read_rules(plan, &parts[1]);
        plan->door.default_message = take_text(plan, &parts[2], false);
    } else {
        findings_add(
            &plan->findings, FATE_UNENFORCED, setting->origin,
            "clients are served whatever their user agent; only --front-door can refuse them")
            ->name = "UserAgentMatching";
    }
}

void handlers_plan(struct plan *plan)
{
    judge_user_agent_rules(plan, config_field(plan->config, "userAgentMatchingConfig"));
    const struct setting *metadata = config_field(plan->config, "authConfig.oauthMetadataFile");
    if (metadata->node && plan->door.wanted)
        plan->door.oauth_metadata = metadata->values.items[0];
    else if (metadata->node)
        findings_add(&plan->findings, FATE_DROPPED, metadata->origin,
                     "only the front door serves this file, at "
                     "/.well-known/oauth-authorization-server; add --front-door");
    const struct setting *console = config_field(plan->config, "consolePublicURL");
    if (console->node && console_is_valid_url(setting_text(console)))
        plan->console_url = setting_text(console);
    else if (console->node)
        findings_add(&plan->findings, FATE_DROPPED, console->origin,
                     "not a plain http or https URL, so no browser is sent to it");
}
