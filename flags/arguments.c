#include "flags/translate.h"

#include "lib/base/text.h"

static const struct {
    const char *old;
    const char *modern;
} renames[] = {
    {"admission-control", "enable-admission-plugins"},
    {"experimental-bootstrap-token-auth", "enable-bootstrap-token-auth"},
    {"experimental-cluster-signing-duration", "cluster-signing-duration"},
    {"experimental-encryption-provider-config", "encryption-provider-config"},
    {"loglevel", "v"},
    {"minimal-shutdown-duration", "shutdown-delay-duration"},
    {"service-account-api-audiences", "api-audiences"},
};

const char *arguments_modern_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(renames); i++)
        if (text_equal(renames[i].old, name))
            return renames[i].modern;
    return NULL;
}

static const char *joined(struct plan *plan, const struct values *values)
{
    struct texts texts = values_to_texts(plan->arena, values);
    return texts_join(plan->arena, &texts, ",");
}

static void add_renamed(struct plan *plan, const struct setting *argument, enum level level)
{
    const char *modern = arguments_modern_name(argument->name);
    const struct flag *rival = plan_flag(plan, modern);
    if (rival && rival->level == level &&
        !text_equal(joined(plan, &rival->values), joined(plan, &argument->values))) {
        findings_add(&plan->findings, FATE_INVALID, argument->origin,
                     "the old name of %s, which %s sets to something else; keep one of them",
                     modern, origin_place(plan->arena, rival->origin));
        return;
    }
    findings_add(&plan->findings, FATE_TRANSLATED, argument->origin, "the flag is now --%s",
                 modern);
    plan_set(plan, modern, level, argument->origin, argument->values);
}

void arguments_add(struct plan *plan, const struct settings *arguments, enum level level)
{
    FOR_EACH(argument, arguments)
        if (!arguments_modern_name(argument->name))
            plan_set(plan, argument->name, level, argument->origin, argument->values);
    FOR_EACH(argument, arguments)
        if (arguments_modern_name(argument->name) && argument->values.count > 0)
            add_renamed(plan, argument, level);
}

void arguments_translate(struct plan *plan)
{
    arguments_add(plan, &plan->config->command_line, LEVEL_COMMAND_LINE);
    arguments_add(plan, &plan->config->arguments, LEVEL_ARGUMENT);
}
