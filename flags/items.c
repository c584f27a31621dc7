#include "flags/translate.h"

#include "flags/vet.h"
#include "lib/base/buffer.h"
#include "lib/base/csv.h"
#include "lib/base/text.h"

#include <string.h>

static struct finding *report(struct plan *plan, enum fate fate, const struct value *item,
                              const char *reason)
{
    struct finding *finding = findings_add(&plan->findings, fate, item->origin, "%s", reason);
    finding->subject = item->text;
    return finding;
}

/* Splits "name=true". Without "=", the state is `implied`, which may be NULL for an error. */
static bool split_switch(struct plan *plan, const struct value *item, const char *implied,
                         const char **name, const char **state)
{
    size_t length = strcspn(item->text, "=");
    const char *given = item->text + length + (item->text[length] != '\0');
    *name = text_trim(plan->arena, arena_slice(plan->arena, item->text, length));
    *state = *given ? vet_spell_bool(text_trim(plan->arena, given)) : implied;
    if (**name && *state && !text_has_control(*name))
        return true;
    report(plan, FATE_INVALID, item, "write each item as NAME=true or NAME=false");
    return false;
}

/* With one of these gates on and its API off, the server waits for that API and never gets ready.
 * The API's version moves with the gate's stage, so another release's config names the wrong one.
 */
static const char *find_missing_api(struct plan *plan, const char *gate)
{
    static const char *const needs[][2] = {
        {"MutatingAdmissionPolicy", "admissionregistration.k8s.io"},
        {"ValidatingAdmissionPolicy", "admissionregistration.k8s.io"},
        {"MultiCIDRServiceAllocator", "networking.k8s.io"},
    };
    const char *stage = capabilities_gate_stage(plan->binary, gate);
    const char *level = text_after(stage, "ALPHA") ? "alpha" : "beta";
    const struct flag *apis = plan_flag(plan, "runtime-config");
    for (size_t i = 0; stage && text_ends(stage, "default=false") && i < COUNT_OF(needs); i++) {
        if (!text_equal(needs[i][0], gate))
            continue;
        const char *api = arena_format(plan->arena, "%s/v1%s1=true", needs[i][1], level);
        bool is_on =
            apis &&
            (values_find(&apis->values, api) || values_find(&apis->values, "api/all=true") ||
             values_find(&apis->values, arena_format(plan->arena, "api/%s=true", level)));
        if (!is_on)
            return api;
    }
    return NULL;
}

/* Each of the translate_* rules takes one item, and returns it as it should be passed, or NULL. */

static const char *translate_gate(struct plan *plan, const struct value *item)
{
    const char *name = NULL;
    const char *state = NULL;
    if (!split_switch(plan, item, NULL, &name, &state))
        return NULL;
    if (text_after(name, "kube:"))
        name += strlen("kube:");
    const char *gate = arena_format(plan->arena, "%s=%s", name, state);
    const char *api =
        text_equal(state, "true") && !plan->server ? find_missing_api(plan, name) : NULL;
    if (api) {
        report(plan, FATE_DROPPED, item,
               arena_format(plan->arena, "left off, as it needs %s in runtime-config", api));
        return NULL;
    }
    const char *complaint = plan_ask(plan, "feature-gates", gate);
    /* Any other complaint is about how gates go together, and is the server's to make. */
    if (!complaint || !(strstr(complaint, "unrecognized") || strstr(complaint, "locked") ||
                        strstr(complaint, "PreAlpha") || strchr(name, ':')))
        return gate;
    /* A reason of its own keeps a real gate from being lost among many that are OpenShift's. */
    bool is_locked = strstr(complaint, "locked");
    const char *reason =
        is_locked ? arena_format(plan->arena, "locked to its default in %s", plan_binary_name(plan))
                  : arena_format(plan->arena, "not among the feature gates that %s lets one set",
                                 plan_binary_name(plan));
    report(plan, FATE_DROPPED, item, reason)->subject = name;
    return NULL;
}

static const char *translate_api(struct plan *plan, const struct value *item)
{
    const char *name = NULL;
    const char *state = NULL;
    if (!split_switch(plan, item, "true", &name, &state))
        return NULL;
    const char *modern = text_after(name, "apis/");
    const char *api = arena_format(plan->arena, "%s=%s", modern ? modern : name, state);
    struct texts builtins =
        texts_split(plan->arena, "v1 api/v1 api/all api/ga api/beta api/alpha", " ");
    struct texts parts = texts_split(plan->arena, modern ? modern : name, "/");
    bool is_builtin = texts_has(&builtins, modern ? modern : name);
    if (!is_builtin && (parts.count < 2 || parts.count > 3)) {
        report(plan, FATE_INVALID, item,
               "write each item as GROUP/VERSION=true or GROUP/VERSION=false");
        return NULL;
    }
    if (!is_builtin && plan_ask(plan, "runtime-config", api)) {
        const char *reason =
            arena_format(plan->arena, "not among the API versions of %s", plan_binary_name(plan));
        report(plan, text_equal(state, "true") ? FATE_DROPPED : FATE_IGNORED, item, reason);
        return NULL;
    }
    if (modern)
        report(plan, FATE_TRANSLATED, item, "passed without apis/");
    return api;
}

static const char *escape_pattern(struct arena *arena, const char *text)
{
    struct buffer pattern = {0};
    for (; *text; text++) {
        buffer_add_text(&pattern, strchr(".[]", *text) ? "\\" : "");
        buffer_add(&pattern, text, 1);
    }
    return buffer_finish(arena, &pattern);
}

/* OpenShift took any pattern, and its installer wrote plain hosts. Upstream takes only a pattern
 * that pins both ends of the host. */
static const char *translate_origin(struct plan *plan, const struct value *item)
{
    struct arena *arena = plan->arena;
    const char *text = item->text;
    struct address address;
    struct url url;
    const char *pattern = NULL;
    if (address_is_ip(text))
        text = address_format(arena, (struct address){text, 0});
    if (address_parse(arena, text, &address) && *address.host)
        pattern = arena_format(arena, "//%s(:|$)", escape_pattern(arena, text));
    else if (address_parse_url(arena, text, &url) &&
             (*url.path == '\0' || text_equal(url.path, "/")))
        pattern = arena_format(arena, "^%s://%s(:|$)", url.scheme,
                               escape_pattern(arena, address_format(arena, url.address)));
    if (pattern) {
        report(plan, FATE_TRANSLATED, item, arena_format(arena, "passed as %s", pattern));
        return pattern;
    }
    if ((strchr(text, '^') || strstr(text, "//")) && strpbrk(text, "$:"))
        return text;
    report(plan, FATE_DROPPED, item,
           "a CORS pattern must pin both ends of the host; write it like //example\\.com(:|$)");
    return NULL;
}

static const char *translate_authorizer(struct plan *plan, const struct value *item)
{
    if (text_equal(item->text, "SystemMasters"))
        report(plan, FATE_TRANSLATED, item, "kube-apiserver always lets system:masters through");
    else if (text_equal(item->text, "Scope"))
        plan->scope_mode = *item;
    else if (text_equal(item->text, "MinimumKubeletVersion"))
        report(plan, FATE_UNENFORCED, item, fields[field_index("minimumKubeletVersion")].detail)
            ->name = item->text;
    else
        return item->text;
    return NULL;
}

static void translate_items(struct plan *plan, struct flag *flag,
                            const char *(*rule)(struct plan *plan, const struct value *item))
{
    bool is_csv = text_equal(capabilities_flag_type(plan->binary, flag->name), "strings");
    struct values items = plan_items(plan->arena, plan, flag->name);
    flag->values = (struct values){0};
    if (!setting_check_count(&plan->findings, flag->origin, items.count))
        return;
    FOR_EACH(item, &items) {
        const char *text = rule(plan, item);
        if (text)
            LIST_APPEND(
                plan->arena, &flag->values,
                {.text = is_csv ? csv_quote(plan->arena, text) : text, .origin = item->origin});
    }
}

void items_translate(struct plan *plan)
{
    static const struct {
        const char *flag;
        const char *(*rule)(struct plan *plan, const struct value *item);
        const char *if_emptied;
    } lists[] = {
        {"runtime-config", translate_api, NULL},
        {"feature-gates", translate_gate, NULL},
        {"cors-allowed-origins", translate_origin, NULL},
        /* With no flag at all, the server would allow everything. */
        {"authorization-mode", translate_authorizer, "AlwaysDeny"},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct flag *flag = plan_flag(plan, lists[i].flag);
        if (!flag)
            continue;
        translate_items(plan, flag, lists[i].rule);
        if (flag->values.count == 0)
            plan_set_text(plan, flag->name, flag->level, flag->origin, lists[i].if_emptied);
    }
}
