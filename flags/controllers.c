#include "flags/controllers.h"

#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <string.h>

static const struct origin option = {.path = "--controllers"};

/* The newer names that are more than the older with hyphens and "-controller". */
static const char *const renames[][2] = {
    {"certificatesigningrequestapproving", "csrapproving"},
    {"certificatesigningrequestcleaner", "csrcleaner"},
    {"certificatesigningrequestsigning", "csrsigning"},
    {"endpoints", "endpoint"},
    {"horizontalpodautoscaler", "horizontalpodautoscaling"},
    {"noderoute", "route"},
    {"persistentvolumeattachdetach", "attachdetach"},
    {"persistentvolumeclaimprotection", "pvcprotection"},
    {"persistentvolumeprotection", "pvprotection"},
    {"podgarbagecollector", "podgc"},
    {"rootcacertificatepublisher", "rootcacertpublisher"},
    {"servicelb", "service"},
};

static const char no_cloud[] = "it needs a cloud; run that cloud's own controller manager";

static bool has_signer(const struct plan *plan)
{
    FOR_EACH(flag, &plan->flags)
        if (text_after((*flag)->name, "cluster-signing-") &&
            text_ends((*flag)->name, "-cert-file") && (*flag)->values.count > 0)
            return true;
    return false;
}

static bool has_worker_settings(const struct plan *plan)
{
    bool takes_tokens = false;
    return text_parse_bool(plan_text(plan->server, "enable-bootstrap-token-auth"), &takes_tokens) &&
           takes_tokens && plan_text(plan, NODE_SIGNER_FLAG) &&
           plan_text(plan, "cluster-signing-kubelet-serving-cert-file");
}

static bool has_node_ranges(const struct plan *plan)
{
    bool allocates = false;
    return text_parse_bool(plan_text(plan, "allocate-node-cidrs"), &allocates) && allocates &&
           plan_text(plan, "cluster-cidr");
}

static bool has_token_key(const struct plan *plan)
{
    return plan_text(plan, "service-account-private-key-file") != NULL;
}

/* Those that cannot work unless `is_met`; or at all, if that is NULL. */
static const struct need {
    const char *name;
    bool (*is_met)(const struct plan *plan);
    const char *reason;
} needs[] = {
    {"cloud-node-lifecycle", NULL, no_cloud},
    {"route", NULL, no_cloud},
    {"service", NULL, no_cloud},
    {"csrsigning", has_signer,
     "it needs a signer; set cluster-signing-cert-file and cluster-signing-key-file in "
     "controllerArguments"},
    {"nodeipam", has_node_ranges,
     "it needs allocate-node-cidrs and cluster-cidr in controllerArguments"},
    {"serviceaccount-token", has_token_key, "it needs the key that signs tokens"},
};

/* The same for both names of a controller. */
static const char *key_of(struct arena *arena, const char *name)
{
    char *key = arena_copy(arena, name);
    if (text_ends(key, "-controller"))
        key[strlen(key) - strlen("-controller")] = '\0';
    struct texts words = texts_split(arena, key, "-");
    const char *joined = texts_join(arena, &words, "");
    for (size_t i = 0; i < COUNT_OF(renames); i++)
        if (text_equal(joined, renames[i][0]))
            return renames[i][1];
    return joined;
}

/* As this binary lists it, or NULL. */
static const char *spell(const struct plan *plan, const char *name)
{
    struct texts known = capabilities_list(plan->arena, plan->binary, "controllers");
    const char *key = key_of(plan->arena, name);
    FOR_EACH(each, &known)
        if (text_equal(key_of(plan->arena, *each), key))
            return *each;
    return NULL;
}

/* As upstream decides it: the first item that names it, or else the star. */
static bool is_on(const struct plan *plan, const struct values *items, const char *spelt)
{
    struct texts off_by_default = capabilities_list(plan->arena, plan->binary, "offControllers");
    FOR_EACH(item, items)
        if (text_equal(item->text + (*item->text == '-'), spelt))
            return *item->text != '-';
    return spelt && values_find(items, "*") && !texts_has(&off_by_default, spelt);
}

static struct values read_items(struct plan *plan, const struct texts *wanted)
{
    struct values items = {0};
    FOR_EACH(item, wanted) {
        bool is_off = **item == '-';
        const char *name =
            text_equal(*item, "all") || text_equal(*item, "*") ? "*" : spell(plan, *item + is_off);
        struct texts known = capabilities_list(plan->arena, plan->binary, "controllers");
        if (text_equal(*item, "none"))
            findings_add(&plan->findings, FATE_INVALID, option, "`none` must stand alone");
        else if (name)
            LIST_APPEND(plan->arena, &items,
                        {.text = arena_format(plan->arena, "%s%s", is_off ? "-" : "", name),
                         .origin = option});
        else
            findings_add(
                &plan->findings, FATE_INVALID, option, "%.100s: %s has no such controller%s", *item,
                plan_binary_name(plan),
                spelling_suggest(plan->arena, &known,
                                 text_ends(known.count ? known.items[0] : "", "-controller") &&
                                         !text_ends(*item, "-controller")
                                     ? arena_format(plan->arena, "%s-controller", *item + is_off)
                                     : *item + is_off,
                                 "; its --help lists them"));
    }
    return items;
}

static void leave_off(struct plan *plan, struct values *items, const char *spelt,
                      const char *reason)
{
    const char *negated = arena_format(plan->arena, "-%s", spelt);
    findings_add(&plan->findings, values_find(items, spelt) ? FATE_DROPPED : FATE_IGNORED, option,
                 "left off, as %s", reason)
        ->subject = spelt;
    FOR_EACH(item, items)
        item->text = text_equal(item->text, spelt) ? negated : item->text;
    if (!values_find(items, negated))
        LIST_APPEND(plan->arena, items,
                    {.text = negated, .origin = {.path = "davit: it could not work"}});
}

/* It approves any name for whoever has a certain role, which one stray binding would grant. */
static void replace_approver(struct plan *plan, struct values *items)
{
    const char *spelt = spell(plan, "csrapproving");
    if (has_worker_settings(plan) && is_on(plan, items, spell(plan, "csrsigning")) &&
        is_on(plan, items, spelt) && !values_find(items, spelt))
        LIST_APPEND(plan->arena, items,
                    {.text = arena_format(plan->arena, "-%s", spelt),
                     .origin = {.path = "davit: it approves the nodes' certificates itself"}});
}

/* The program ends at once if it gets both a signer for everything and one for a single purpose. */
static void check_signers(struct plan *plan)
{
    const struct value *general = plan_value(plan, "cluster-signing-cert-file");
    FOR_EACH(flag, &plan->flags) {
        const char *rest = text_after((*flag)->name, "cluster-signing-");
        if (general && rest && text_ends(rest, "-cert-file") && (*flag)->values.count > 0) {
            findings_add(&plan->findings, FATE_INVALID, general->origin,
                         "cannot be set together with %s; name a signer for each purpose, as in "
                         "cluster-signing-kube-apiserver-client-cert-file",
                         (*flag)->name);
            return;
        }
    }
}

void controllers_translate(struct plan *plan, const struct texts *wanted)
{
    size_t before = plan->findings.count;
    struct values items = read_items(plan, wanted);
    bool names_any = false;
    FOR_EACH(item, &items)
        names_any = names_any || *item->text != '-';
    if (!names_any && findings_are_valid_since(&plan->findings, before))
        findings_add(&plan->findings, FATE_INVALID, option,
                     "turns nothing on; start the list with `all`");
    for (const struct need *need = needs; need < needs + COUNT_OF(needs); need++)
        if (is_on(plan, &items, spell(plan, need->name)) && !(need->is_met && need->is_met(plan)))
            leave_off(plan, &items, spell(plan, need->name), need->reason);
    replace_approver(plan, &items);
    if (is_on(plan, &items, spell(plan, "csrsigning")))
        check_signers(plan);
    struct flag *flag = plan_open_flag(plan, "controllers", option);
    if (flag->values.count > 0)
        findings_add(&plan->findings, FATE_DROPPED, flag->origin,
                     "davit's option --controllers takes its place");
    flag->origin = option;
    flag->values = items;
}

bool controllers_has(const struct plan *plan, const char *name)
{
    const struct flag *flag = plan ? plan_flag(plan, "controllers") : NULL;
    return flag && is_on(plan, &flag->values, spell(plan, name));
}

bool controllers_sign_for_workers(const struct plan *server)
{
    const struct plan *plan = server->companions[COMPANION_CONTROLLERS];
    return controllers_has(plan, "csrsigning") && has_worker_settings(plan);
}
