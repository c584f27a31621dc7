#include "flags/vet.h"

#include "flags/retired.h"
#include "flags/translate.h"
#include "lib/base/csv.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/net/network.h"

#include <string.h>

enum {
    MAX_ARGUMENT_LENGTH = 100000, /* Linux allows 128 KiB */
    MAX_ARGUMENT_BYTES = 1 << 20, /* and 2 MiB in all, with the environment */
};

const char *vet_spell_bool(const char *text)
{
    bool truth = text_equal(text, "1") || text_equal_any_case(text, "t");
    if (truth || text_equal(text, "0") || text_equal_any_case(text, "f") ||
        text_parse_bool(text, &truth))
        return truth ? "true" : "false";
    return NULL;
}

/* What to do about a name that is no flag's. */
static const char *advise(struct plan *plan, const char *name, struct origin origin)
{
    struct arena *arena = plan->arena;
    size_t length = strcspn(name, "= ");
    const char *typed = origin.path ? strpbrk(origin.path, "= ") : NULL;
    if (name[length] != '\0' && typed)
        return arena_format(arena, "; it is typed as on a command line, so write `%.*s: [\"%s\"]`",
                            (int)length, name, typed + strspn(typed, "= "));
    struct texts known = capabilities_list(arena, plan->binary, "flags");
    return spelling_suggest(arena, &known, name,
                            arena_format(arena, "; remove it, or see `%s --help`", plan->program));
}

static void report_absent(struct plan *plan, const struct flag *flag)
{
    const struct retired_flag *retired = retired_flag_find(flag->name);
    if (!retired) {
        findings_add(&plan->findings, FATE_INVALID, flag->origin, "%s has no such flag%s",
                     plan_binary_name(plan), advise(plan, flag->name, flag->origin));
        return;
    }
    const char *text = plan_text(plan, flag->name);
    const char *as_bool = vet_spell_bool(*text ? text : "true");
    bool is_moot = retired->moot_value && (text_equal(text, retired->moot_value) ||
                                           text_equal(as_bool, retired->moot_value));
    const char *binary = plan_binary_name(plan);
    const char *reason =
        retired->consequence
            ? arena_format(plan->arena, "%s has no such flag; %s", binary, retired->consequence)
            : arena_format(plan->arena, "%s is too old for this flag, which only a newer %s has",
                           binary, plan->program);
    struct finding *finding = findings_add(&plan->findings, is_moot ? FATE_IGNORED : retired->fate,
                                           flag->origin, "%s", reason);
    finding->name = finding->fate == FATE_UNENFORCED ? flag->name : NULL;
}

/* The rules below return what is wrong with one item, or NULL. The binary's parser takes these
 * flags as plain text or numbers, and the server only finds the problem after etcd has started. */

static const char *judge_port(struct arena *arena, const char *text)
{
    int64_t port = 0;
    if (text_parse_integer(text, &port) && *text != '0' && port >= 1 && port <= UINT16_MAX)
        return NULL;
    return arena_format(arena, "\"%.80s\" is not a port; use a number from 1 to 65535", text);
}

static const char *judge_networks(struct arena *arena, const char *text)
{
    struct texts networks = texts_split(arena, text, ",");
    struct network parsed;
    FOR_EACH(network, &networks)
        if (!network_parse(*network, &parsed))
            return arena_format(arena, "\"%.80s\" is not a network; write it like 172.30.0.0/16",
                                *network);
    return NULL;
}

/* The text is not quoted back: a URL may hold a password. */
static const char *judge_etcd_url(struct arena *arena, const char *text)
{
    struct url url;
    struct address address;
    if (text_after(text, "unix") || (address_parse(arena, text, &address) && address.port) ||
        address_parse_http_url(arena, text, &url))
        return NULL;
    return "not a URL with a host and no user; write it like https://etcd.example.com:2379";
}

static const char *judge_item(struct plan *plan, const char *flag, const char *text)
{
    static const struct {
        const char *flag;
        const char *(*judge)(struct arena *arena, const char *text);
    } rules[] = {
        {"secure-port", judge_port},
        {"service-cluster-ip-range", judge_networks},
        {"etcd-servers", judge_etcd_url},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (text_equal(rules[i].flag, flag))
            return rules[i].judge(plan->arena, text);

    struct texts choices = capabilities_choices(plan->arena, plan->binary, flag);
    if (choices.count == 0 || texts_has(&choices, text))
        return NULL;
    const char *all =
        arena_format(plan->arena, "; it takes %s", texts_join(plan->arena, &choices, ", "));
    return arena_format(plan->arena, "%s does not take \"%.80s\"%s", plan_binary_name(plan), text,
                        spelling_suggest(plan->arena, &choices, text, all));
}

/* Saves a run of the binary for the usual cases. It is asked about everything else. */
static bool is_plainly_valid(const char *flag, const char *type, const char *text)
{
    int64_t number = 0;
    if (text_after(type, "string") && !text_equal(type, "stringToString"))
        return !text_equal(flag, "emulated-version");
    if (text_after(type, "int") || text_equal(type, "Level"))
        return text_parse_integer(text, &number) && number >= 0 && number <= INT32_MAX &&
               (text[0] != '0' || text[1] == '\0');
    if (text_equal(type, "duration"))
        return text_parse_duration(text, &number);
    if (text_equal(type, "ip"))
        return address_is_ip(text);
    /* These two have had each of their items asked about. */
    return text_equal(type, "bool") || text_equal(flag, "feature-gates") ||
           text_equal(flag, "runtime-config");
}

static const char *judge_by_binary(struct plan *plan, const char *flag, const char *type,
                                   const char *text)
{
    const char *complaint = is_plainly_valid(flag, type, text) ? NULL : plan_ask(plan, flag, text);
    if (!complaint)
        return NULL;
    const char *cause = strstr(complaint, "\" flag: ");
    const char *hint = text_equal(type, "duration") ? "a duration with a unit, like 90s or 1h30m"
                       : text_equal(type, "ip")     ? "an IP address"
                       : text_after(type, "int")
                           ? "a whole number"
                           : arena_format(plan->arena, "what `%s --help` describes", plan->program);
    return arena_format(plan->arena, "%s refuses \"%.80s\" (%.200s); use %s",
                        plan_binary_name(plan), text,
                        cause ? cause + strlen("\" flag: ") : complaint, hint);
}

/* Returns what is wrong with the value, or NULL, and puts a boolean in Go's spelling. */
static const char *judge_value(struct plan *plan, const char *flag, const char *type,
                               struct value *value)
{
    if (text_has_control(value->text))
        return "holds a line break or other control character; write it on one line";
    if (strlen(value->text) > MAX_ARGUMENT_LENGTH)
        return "is longer than the limit of 100,000 bytes for one argument";
    if (text_equal(type, "bool")) {
        const char *spelt = vet_spell_bool(*value->text ? value->text : "true");
        if (!spelt)
            return arena_format(plan->arena, "is \"%.80s\"; it must be true or false", value->text);
        value->text = spelt;
    }
    if (*value->text == '\0')
        return arena_format(plan->arena, "needs a value; write --%s=VALUE", flag);

    struct texts items = {0};
    if (!text_equal(type, "strings"))
        texts_add(plan->arena, &items, value->text);
    else if (!csv_split(plan->arena, value->text, &items))
        return "has a stray quote; the flag is read as CSV, so quote a whole item or none of it";
    FOR_EACH(item, &items) {
        const char *problem = judge_item(plan, flag, *item);
        if (problem)
            return problem;
    }
    return value->generated ? NULL : judge_by_binary(plan, flag, type, value->text);
}

static bool takes_one_value(const char *type)
{
    return text_equal(type, "string") || text_equal(type, "bool") || text_equal(type, "duration") ||
           text_equal(type, "ip") || text_equal(type, "portRange") || text_equal(type, "Level") ||
           text_after(type, "int") || text_after(type, "float");
}

/* On a command line, it is usual for a later flag to overrule an earlier one. */
static void report_extra_values(struct plan *plan, const struct flag *flag)
{
    bool loses_one = false;
    FOR_EACH(value, &flag->values)
        loses_one = loses_one || !text_equal(value->text, plan_text(plan, flag->name));
    bool is_refused = loses_one && flag->level != LEVEL_COMMAND_LINE;
    findings_add(&plan->findings, is_refused ? FATE_INVALID : FATE_DROPPED, flag->origin,
                 "--%s takes one value; only the last of the %zu %s", flag->name,
                 flag->values.count, is_refused ? "would count, so keep one" : "counts");
}

static void vet_values(struct plan *plan, struct flag *flag, const char *type)
{
    struct values given = flag->values;
    if (given.count > 1 && takes_one_value(type)) {
        report_extra_values(plan, flag);
        given = (struct values){&given.items[given.count - 1], 1};
    }
    flag->values = (struct values){0};
    FOR_EACH(value, &given) {
        const char *problem = judge_value(plan, flag->name, type, value);
        if (problem)
            findings_add(&plan->findings, FATE_INVALID, value->origin, "%s", problem);
        else
            LIST_APPEND(plan->arena, &flag->values, *value);
    }
}

static void vet_flag(struct plan *plan, struct flag *flag)
{
    const char *type = plan_flag_type(plan, flag->name);
    if (text_equal(flag->name, "help") || text_equal(flag->name, "version")) {
        findings_add(&plan->findings, FATE_INVALID, flag->origin,
                     "would print and exit instead of serving; remove it");
    } else if (type && retired_flag_is_unusable(flag->name, plan_text(plan, flag->name))) {
        findings_add(&plan->findings, FATE_DROPPED, flag->origin,
                     "built-in cloud providers are not used; %s",
                     retired_flag_find(flag->name)->consequence);
    } else if (type) {
        vet_values(plan, flag, type);
        return;
    } else {
        report_absent(plan, flag);
    }
    flag->values = (struct values){0};
}

void vet_unset_names(struct plan *plan, const struct settings *arguments)
{
    FOR_EACH(argument, arguments)
        if (argument->values.count == 0 && !arguments_modern_name(argument->name) &&
            !retired_flag_find(argument->name) && !plan_flag_type(plan, argument->name))
            findings_add(&plan->findings, FATE_DROPPED, argument->origin, "%s has no such flag%s",
                         plan_binary_name(plan), advise(plan, argument->name, argument->origin));
}

void vet_flags(struct plan *plan)
{
    size_t total = 0;
    FOR_EACH(flag, &plan->flags) {
        bool was_within = total <= MAX_ARGUMENT_BYTES;
        if ((*flag)->values.count > 0)
            vet_flag(plan, *flag);
        FOR_EACH(value, &(*flag)->values)
            total += strlen((*flag)->name) + strlen(value->text);
        if (was_within && total > MAX_ARGUMENT_BYTES)
            findings_add(&plan->findings, FATE_INVALID, (*flag)->origin,
                         "takes the arguments over the limit of 1 MiB in all; shorten them");
    }
}
