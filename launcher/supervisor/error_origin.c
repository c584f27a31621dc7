#include "launcher/supervisor/error_origin.h"

#include "lib/base/text.h"

#include <string.h>

/* Complaints of kube-apiserver that name neither a flag nor its value. */
static const struct hint {
    const char *phrase;
    const char *flag;
    const char *remedy;
} hints[] = {
    {"failed to listen", "secure-port",
     "use an address of this machine, and a port that this "
     "user may bind"},
    {"Unable to find suitable network address", "advertise-address",
     "set kubernetesMasterConfig.masterIP, or the argument advertise-address"},
    {"creating self-signed certificates", "tls-cert-file", "set servingInfo.certFile and keyFile"},
    {"context deadline exceeded", "etcd-servers",
     "check that etcd is running there, and that it and these certificates trust each other"},
    {"CipherSuites", "tls-cipher-suites", NULL},

    {"audit policy", "audit-policy-file", NULL},
    {"token file", "token-auth-file", NULL},
    {"plugin config", "admission-control-config-file", NULL},
    {"egress selector", "egress-selector-config-file", NULL},
    {"encryption provider", "encryption-provider-config", NULL},
};

static const struct hint *find_hint(const char *complaint)
{
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strcasestr(complaint, hints[i].phrase))
            return &hints[i];
    return NULL;
}

/* The longest mention wins, as the least likely to be chance. */
struct suspect {
    struct origin origin;
    size_t evidence;
};

static void weigh(struct suspect *suspect, const char *complaint, const char *word,
                  struct origin origin)
{
    const size_t shortest = 6; /* "true", "json" and a small number are in many a sentence */
    size_t length = strlen(word);
    if (origin.file && length >= shortest && length > suspect->evidence &&
        text_has_word(complaint, word))
        *suspect = (struct suspect){origin, length};
}

static struct origin blame_apiserver(struct arena *arena, const struct plan *plan,
                                     const char *complaint)
{
    struct suspect suspect = {0};
    FOR_EACH(plugin, &plan->config->plugins)
        weigh(&suspect, complaint, plugin->name, plugin->origin);
    FOR_EACH(flag, &plan->flags) {
        if (strchr((*flag)->name, '-'))
            weigh(&suspect, complaint, (*flag)->name, (*flag)->origin);
        FOR_EACH(value, &(*flag)->values) {
            const char *text = value->text;
            weigh(&suspect, complaint, arena_slice(arena, text, strcspn(text, "=")), value->origin);
        }
    }
    return suspect.origin;
}

static struct origin blame_etcd(const struct plan *plan, const char *complaint)
{
    struct suspect suspect = {0};
    FOR_EACH(flag, &plan->etcd.flags) {
        const char *value = flag->value.text;
        const char *address = strstr(value, "://");
        weigh(&suspect, complaint, address ? address + strlen("://") : value, flag->value.origin);
    }
    return suspect.evidence > 0 ? suspect.origin : plan->etcd.origin;
}

const char *blame_explain(struct arena *arena, const struct plan *plan, enum role role,
                          const char *what, const char *complaint)
{
    const struct hint *hint = role == ROLE_APISERVER ? find_hint(complaint) : NULL;
    const struct flag *hinted = hint ? plan_flag(plan, hint->flag) : NULL;
    struct origin origin =
        role == ROLE_ETCD ? blame_etcd(plan, complaint) : blame_apiserver(arena, plan, complaint);
    if (hinted && hinted->origin.file)
        origin = hinted->origin;
    const char *remedy = hint ? hint->remedy : NULL;
    if (*complaint == '\0' || role == ROLE_DOOR)
        origin = (struct origin){0};
    if (strcasestr(complaint, "no space left on device"))
        remedy = "make room on that disk";
    return arena_format(arena, "%s%s%s%s%s%s%s", origin_format(arena, origin),
                        origin.file ? ": " : "", what, *complaint ? ": " : "", complaint,
                        remedy ? "; " : "", remedy ? remedy : "");
}

const char *blame_refusal(struct arena *arena, const struct plan *plan, enum role role,
                          const char *obstacle)
{
    const struct flag *servers = plan_flag(plan, "etcd-servers");
    const struct setting *kubeconfig = config_field(plan->config, "kubeClientConfig.kubeConfig");
    if (role == ROLE_ETCD && servers)
        return arena_format(arena,
                            "%s: no TLS connection to etcd: %s; its certificate must name this "
                            "host, and each side's CA must have signed the other's certificate",
                            origin_format(arena, servers->origin), obstacle);
    if (kubeconfig->node && strstr(obstacle, "HTTP 401"))
        return arena_format(arena,
                            "%s: kube-apiserver refuses this kubeconfig's credential: %s; renew "
                            "it, or remove the field so that davit makes its own",
                            origin_format(arena, kubeconfig->origin), obstacle);
    return arena_format(arena, "cannot verify the server at %s: %s; is another one on that port?",
                        address_format(arena, plan_serving_address(plan)), obstacle);
}
