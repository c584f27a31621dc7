#include "flags/plan.h"

#include "flags/retired.h"
#include "lib/base/buffer.h"
#include "lib/base/csv.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_UNLISTED_FLAGS = 24
};

struct plan *plan_new(struct arena *arena, const struct config *config,
                      const struct capabilities *binary)
{
    struct plan *plan = arena_alloc(arena, sizeof *plan);
    plan->arena = arena;
    plan->config = config;
    plan->binary = binary;
    plan->program = "kube-apiserver";
    plan->findings = (struct findings){.arena = arena, .without = config->findings.without};
    FOR_EACH(finding, &config->findings)
        LIST_APPEND(arena, &plan->findings, *finding);
    return plan;
}

struct flag *plan_flag(const struct plan *plan, const char *name)
{
    struct flag *flag = name ? table_get(&plan->flags_by_name, name) : NULL;
    return flag && flag->values.count > 0 ? flag : NULL;
}

struct flag *plan_open_flag(struct plan *plan, const char *name, struct origin origin)
{
    struct flag *flag = table_get(&plan->flags_by_name, name);
    if (!flag) {
        flag = arena_alloc(plan->arena, sizeof *flag);
        flag->name = name;
        LIST_APPEND(plan->arena, &plan->flags, flag);
        table_put(plan->arena, &plan->flags_by_name, name, flag);
    }
    if (flag->values.count == 0)
        flag->origin = origin;
    return flag;
}

static bool are_equal(const struct values *left, const struct values *right)
{
    bool equal = left->count == right->count;
    for (size_t i = 0; equal && i < left->count; i++)
        equal = text_equal(left->items[i].text, right->items[i].text);
    return equal;
}

static void report_loser(struct plan *plan, const struct flag *winner, enum level level,
                         struct origin origin)
{
    bool is_surprise = winner->level == LEVEL_COMMAND_LINE && level != LEVEL_COMMAND_LINE;
    findings_add(&plan->findings, is_surprise ? FATE_DROPPED : FATE_IGNORED, origin,
                 "--%s is set instead by %s%s", winner->name,
                 origin_format(plan->arena, winner->origin),
                 is_surprise ? ", though in OpenShift the config would win; keep one of them" : "");
}

struct flag *plan_set(struct plan *plan, const char *name, enum level level, struct origin origin,
                      struct values values)
{
    if (values.count == 0)
        return NULL;
    struct flag *flag = plan_open_flag(plan, name, origin);
    if (flag->values.count > 0 && flag->level >= level) {
        if (level != LEVEL_PINNED && !are_equal(&flag->values, &values))
            report_loser(plan, flag, level, origin);
        return NULL;
    }
    /* A copy, because later steps rewrite values, and the config must stay as it is. */
    *flag = (struct flag){.name = name, .level = level, .origin = origin};
    FOR_EACH(value, &values)
        LIST_APPEND(plan->arena, &flag->values, *value);
    return flag;
}

struct flag *plan_set_text(struct plan *plan, const char *name, enum level level,
                           struct origin origin, const char *text)
{
    struct value value = {.text = text, .origin = origin};
    return plan_set(plan, name, level, origin, (struct values){&value, text != NULL});
}

const struct value *plan_value(const struct plan *plan, const char *name)
{
    const struct flag *flag = plan_flag(plan, name);
    return flag ? &flag->values.items[flag->values.count - 1] : NULL;
}

const char *plan_text(const struct plan *plan, const char *name)
{
    const struct value *value = plan_value(plan, name);
    return value ? value->text : NULL;
}

struct values plan_items(struct arena *arena, const struct plan *plan, const char *name)
{
    struct values items = {0};
    const struct flag *flag = plan_flag(plan, name);
    for (size_t i = 0; flag && i < flag->values.count; i++) {
        struct value item = flag->values.items[i];
        struct texts pieces = {0};
        /* Bad quoting stays one item, for the check of the flag's values to report. */
        if (!csv_split(arena, item.text, &pieces))
            pieces = texts_of(arena, item.text);
        FOR_EACH(piece, &pieces) {
            item.text = text_trim(arena, *piece);
            if (*item.text)
                LIST_APPEND(arena, &items, item);
        }
    }
    return items;
}

struct texts plan_paths(struct arena *arena, const struct plan *plan, const char *flags)
{
    struct texts names = texts_split(arena, flags, " ");
    struct texts paths = {0};
    FOR_EACH(name, &names) {
        const struct flag *flag = plan_flag(plan, *name);
        for (size_t i = 0; flag && i < flag->values.count; i++)
            if (!flag->values.items[i].generated)
                texts_add(arena, &paths, flag->values.items[i].text);
    }
    return paths;
}

void plan_generate_file(struct plan *plan, const char *flag, struct origin origin,
                        struct plan_file file)
{
    LIST_APPEND(plan->arena, &plan->files, file);
    struct values *values = &plan_open_flag(plan, flag, origin)->values;
    *values = (struct values){0};
    LIST_APPEND(plan->arena, values,
                {arena_format(plan->arena, RUNTIME_PLACEHOLDER "/%s", file.name), origin, true});
}

const char *plan_ask(struct plan *plan, const char *flag, const char *value)
{
    struct question question = {flag, value, NULL};
    const char *emulated = plan_text(plan, "emulated-version");
    if (emulated && capabilities_flag_type(plan->binary, "emulated-version") &&
        (text_equal(flag, "feature-gates") || text_equal(flag, "runtime-config")))
        question.context = arena_format(plan->arena, "--emulated-version=%s", emulated);
    const char *answer = capabilities_answer(plan->binary, question);
    if (answer)
        return *answer ? arena_copy(plan->arena, answer) : NULL;
    const char *key = arena_format(plan->arena, "%s=%s", flag, value);
    if (plan->questions.count < SETTING_MAX_ITEMS && !table_get(&plan->asked, key)) {
        LIST_APPEND(plan->arena, &plan->questions, question);
        table_put(plan->arena, &plan->asked, key, plan);
    }
    return NULL;
}

/* Each costs a run of the binary, which hides only a few. So with more, the config is wrong anyway.
 */
static bool may_be_hidden(struct plan *plan, const char *flag)
{
    if (retired_flag_find(flag))
        return true;
    if (plan->unlisted_flags.count < MAX_UNLISTED_FLAGS)
        texts_add_once(plan->arena, &plan->unlisted_flags, flag);
    return texts_has(&plan->unlisted_flags, flag);
}

const char *plan_flag_type(struct plan *plan, const char *flag)
{
    const char *type = capabilities_flag_type(plan->binary, flag);
    if (type)
        return type;
    if (*flag == '\0' || flag[strspn(flag, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')
        return NULL;
    if (!may_be_hidden(plan, flag))
        return NULL;
    const char *complaint = plan_ask(plan, flag, "");
    if (complaint && strstr(complaint, "unknown flag"))
        return NULL;
    return complaint && strstr(complaint, "ParseBool") ? "bool" : "hidden";
}

const char *plan_binary_name(const struct plan *plan)
{
    return arena_format(plan->arena, "%s %s", plan->program, capabilities_version(plan->binary));
}

static int compare_flags(const void *left, const void *right)
{
    return strcmp((*(struct flag *const *)left)->name, (*(struct flag *const *)right)->name);
}

static int compare_files(const void *left, const void *right)
{
    return strcmp(((const struct plan_file *)left)->name, ((const struct plan_file *)right)->name);
}

void plan_finish(struct plan *plan)
{
    size_t kept = 0;
    FOR_EACH(flag, &plan->flags)
        if ((*flag)->values.count > 0)
            plan->flags.items[kept++] = *flag;
        else
            table_put(plan->arena, &plan->flags_by_name, (*flag)->name, NULL);
    plan->flags.count = kept;
    if (kept > 1)
        qsort(plan->flags.items, kept, sizeof(struct flag *), compare_flags);
    if (plan->files.count > 1)
        qsort(plan->files.items, plan->files.count, sizeof(struct plan_file), compare_files);
}

static const char *format_argument(struct arena *arena, const char *name, const struct value *value,
                                   const char *runtime)
{
    struct buffer argument = {0};
    buffer_format(&argument, "--%s=", name);
    const char *rest = value->text;
    const char *hit = NULL;
    while (value->generated && (hit = strstr(rest, RUNTIME_PLACEHOLDER))) {
        buffer_add(&argument, rest, (size_t)(hit - rest));
        buffer_add_text(&argument, runtime);
        rest = hit + strlen(RUNTIME_PLACEHOLDER);
    }
    buffer_add_text(&argument, rest);
    return buffer_finish(arena, &argument);
}

struct texts plan_arguments(struct arena *arena, const struct plan *plan, const char *runtime)
{
    struct texts arguments = {0};
    FOR_EACH(flag, &plan->flags)
        FOR_EACH(value, &(*flag)->values)
            texts_add(arena, &arguments, format_argument(arena, (*flag)->name, value, runtime));
    return arguments;
}

const struct value *plan_etcd_value(const struct plan *plan, const char *name)
{
    FOR_EACH(flag, &plan->etcd.flags)
        if (text_equal(flag->name, name))
            return &flag->value;
    return NULL;
}

int plan_secure_port(const struct plan *plan)
{
    int64_t port = 6443;
    text_parse_integer(plan_text(plan, "secure-port"), &port);
    return (int)port;
}

struct address plan_serving_address(const struct plan *plan)
{
    const char *host =
        plan->door.address.host ? plan->door.address.host : plan_text(plan, "bind-address");
    return (struct address){host ? host : "0.0.0.0", plan_secure_port(plan)};
}

const char *plan_local_url(struct arena *arena, const struct plan *plan)
{
    return arena_format(arena, "https://%s",
                        address_format(arena, address_to_dial(plan_serving_address(plan))));
}

bool plan_gate_is_on(const struct plan *plan, const char *gate)
{
    AUTO_ARENA struct arena arena = {0};
    struct values items = plan_items(&arena, plan, "feature-gates");
    bool is_on = !text_after(capabilities_gate_stage(plan->binary, gate), "ALPHA");
    FOR_EACH(item, &items)
        (void)text_parse_bool(text_after(text_after(item->text, gate), "="), &is_on);
    return is_on;
}

bool plan_simulates_openshift(const struct plan *plan)
{
    return plan->profile == PROFILE_OPENSHIFT_TESTS;
}
