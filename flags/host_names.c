/* kube-apiserver compares a named certificate's names, byte for byte, with the host that a client
 * asks for. So one with a port, a scheme or a capital letter never matches. */
#include "flags/translate.h"

#include "lib/base/text.h"

#include <string.h>

static bool is_host(const char *text)
{
    return address_is_ip(text) || address_is_name(text_after(text, "*.") ? text + 2 : text);
}

/* NULL if no host can be found in it. */
static const char *find_host(struct arena *arena, const char *text)
{
    const char *scheme = strstr(text, "://");
    char *host = text_lower(arena, text_trim(arena, scheme ? scheme + strlen("://") : text));
    host[strcspn(host, "/")] = '\0';
    if (address_is_ip(host))
        return host;
    char *port = strrchr(host, ':');
    if (port && port[1 + strspn(port + 1, "0123456789")] == '\0')
        *port = '\0';
    if (text_ends(host, ".") || (*host == '[' && text_ends(host, "]")))
        host[strlen(host) - 1] = '\0';
    host += *host == '[';
    return is_host(host) ? host : NULL;
}

static const char *correct_name(struct plan *plan, struct origin origin, const char *name)
{
    const char *host = find_host(plan->arena, name);
    if (!host)
        findings_add(&plan->findings, FATE_DROPPED, origin,
                     "\"%.200s\" is not a host name or an address, so it never matches; write it "
                     "like api.example.com or *.example.com",
                     name);
    else if (!text_equal(host, name))
        findings_add(&plan->findings,
                     text_equal_any_case(host, name) ? FATE_TRANSLATED : FATE_DROPPED, origin,
                     "a certificate is chosen by the host alone, so \"%.200s\" is taken as %s; "
                     "write that",
                     name, host);
    return host ? host : name;
}

void host_names_translate(struct plan *plan)
{
    struct flag *flag = plan_flag(plan, "tls-sni-cert-key");
    for (size_t i = 0; flag && i < flag->values.count; i++) {
        struct value *value = &flag->values.items[i];
        const char *colon = strchr(value->text, ':');
        struct texts names = texts_split(plan->arena, colon ? colon + 1 : "", ",");
        FOR_EACH(name, &names)
            *name = correct_name(plan, value->origin, text_trim(plan->arena, *name));
        if (names.count > 0)
            value->text = arena_format(plan->arena, "%.*s:%s", (int)(colon - value->text),
                                       value->text, texts_join(plan->arena, &names, ","));
    }
}
