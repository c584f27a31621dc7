#include "launcher/envtest/server_flags.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <string.h>

/* Their values hold envtest's ports and temporary folders. */
#define PASSING_FLAGS                                                                              \
    "cert-dir client-ca-file etcd-servers service-account-issuer service-account-key-file "        \
    "service-account-signing-key-file tls-cert-file tls-private-key-file"

/* envtest passes these too, unless the suite takes them out. */
#define FIXED_FLAGS                                                                                \
    "allow-privileged authorization-mode bind-address secure-port service-cluster-ip-range"

struct given {
    const char *word; /* with its value, even if that was the next word */
    const char *name; /* "" if it is not a long flag */
    const char *value;
};

static struct given take_flag(struct arena *arena, const struct texts *words, size_t *index)
{
    const char *word = words->items[*index];
    if (text_after(word, "--") && !strchr(word, '=') && *index + 1 < words->count &&
        *words->items[*index + 1] != '-')
        word = arena_format(arena, "%s=%s", word, words->items[++*index]);
    const char *name = text_after(arena_slice(arena, word, strcspn(word, "=")), "--");
    return (struct given){word, name ? name : "", strchr(word, '=') ? strchr(word, '=') + 1 : ""};
}

static bool names_file(struct given flag)
{
    return *flag.name && *flag.value && !text_equal(flag.value, "-") &&
           (text_ends(flag.name, "file") || text_ends(flag.name, "-path") ||
            (text_ends(flag.name, "-config") && file_is_regular(flag.value)));
}

bool server_flags_fix(struct arena *arena, struct texts *words, struct error *err)
{
    struct texts taken = texts_split(arena, PASSING_FLAGS " " FIXED_FLAGS, " ");
    struct texts fixed = {0};
    for (size_t i = 0; i < words->count; i++) {
        struct given flag = take_flag(arena, words, &i);
        if (texts_has(&taken, flag.name))
            return error_set(err,
                             "--%s is for envtest to set; change it with Configure() in the suite",
                             flag.name);
        texts_add(arena, &fixed,
                  names_file(flag)
                      ? arena_format(arena, "--%s=%s", flag.name, path_absolute(arena, flag.value))
                      : flag.word);
    }
    *words = fixed;
    return true;
}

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
        struct given flag = take_flag(arena, words, &i);
        const char *name = flag.name;
        const char *value = flag.value;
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
            texts_add(arena, texts_has(&passing, name) ? &flags->share.flags : &flags->lasting,
                      flag.word);
    }
    name_certificate(arena, flags);
    flags->address.port = (int)port;
    flags->address = address_to_bind(flags->address);
    return (port > 0 && port <= UINT16_MAX) ||
           error_set(err, "--secure-port must name a port; this program is for envtest to start");
}
