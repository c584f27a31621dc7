#include "launcher/envtest/server_flags.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <string.h>

/* Their values hold envtest's ports and temporary folders. */
#define PASSING_FLAGS                                                                              \
    "cert-dir client-ca-file etcd-servers service-account-issuer service-account-key-file "        \
    "service-account-signing-key-file tls-cert-file tls-private-key-file"

/* envtest turns the plugin off because it has no controllers. Whether davit has, the plan says. */
static void take_disabled(struct arena *arena, const char *value, struct server_flags *flags)
{
    struct texts names = texts_split(arena, value, ", ");
    FOR_EACH(name, &names) {
        if (text_equal(*name, "ServiceAccount"))
            flags->share.keeps_service_account_plugin = false;
        else
            texts_add(arena, &flags->lasting,
                      arena_format(arena, "--disable-admission-plugins=%s", *name));
    }
}

/* envtest leaves its certificate where kube-apiserver looks if it is given none. To name it keeps a
 * config from putting another in its place. */
static void name_certificate(struct arena *arena, struct server_flags *flags)
{
    if (flags->share.certificate || !flags->folder ||
        !file_is_regular(path_resolve(arena, flags->folder, "apiserver.crt")))
        return;
    flags->share.certificate = path_resolve(arena, flags->folder, "apiserver.crt");
    texts_add(arena, &flags->share.flags,
              arena_format(arena, "--tls-cert-file=%s", flags->share.certificate));
    texts_add(arena, &flags->share.flags,
              arena_format(arena, "--tls-private-key-file=%s/apiserver.key", flags->folder));
}

bool server_flags_read(struct arena *arena, const struct texts *words, struct server_flags *flags,
                       struct error *err)
{
    struct texts passing = texts_split(arena, PASSING_FLAGS, " ");
    int64_t port = 0;
    *flags = (struct server_flags){.address.host = "127.0.0.1",
                                   .share.keeps_service_account_plugin = true};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (text_after(word, "--") && !strchr(word, '=') && i + 1 < words->count &&
            *words->items[i + 1] != '-')
            word = arena_format(arena, "%s=%s", word, words->items[++i]);
        const char *name = text_after(arena_slice(arena, word, strcspn(word, "=")), "--");
        const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : "";
        if (text_equal(name, "cert-dir") && *value)
            flags->folder = path_absolute(arena, value);
        if (text_equal(name, "tls-cert-file") && *value)
            flags->share.certificate = path_absolute(arena, value);
        flags->names_authorizers |= text_equal(name, "authorization-mode");

        if (text_equal(name, "secure-port"))
            text_parse_integer(value, &port);
        else if (text_equal(name, "bind-address"))
            flags->address.host = value;
        else if (text_equal(name, "disable-admission-plugins"))
            take_disabled(arena, value, flags);
        else
            texts_add(arena,
                      name && texts_has(&passing, name) ? &flags->share.flags : &flags->lasting,
                      word);
    }
    name_certificate(arena, flags);
    flags->address.port = (int)port;
    flags->address = address_to_bind(flags->address);
    return (port > 0 && port <= UINT16_MAX) ||
           error_set(err, "--secure-port must name a port; this program is for envtest to start");
}
