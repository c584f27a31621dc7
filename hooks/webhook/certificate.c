#include "hooks/webhook/certificate.h"

#include "lib/base/json.h"
#include "lib/net/base64.h"

#define FORMAT_VERSION "1"

enum {
    LIFE_DAYS = 100 * 365
};

bool webhook_certificate_make(const char *name, json_t **secret, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct certificate_request request = {.common_name = name,
                                          .hosts = texts_of(&arena, WEBHOOK_HOST),
                                          .uses = USE_SERVER,
                                          .days = LIFE_DAYS};
    struct identity identity;
    if (!pki_issue(&arena, &request, &identity, err))
        return false;
    *secret = json_pack("{s:{s:s}, s:b, s:{s:s, s:s, s:s}}", "metadata", "name", name, "immutable",
                        true, "stringData", "version", FORMAT_VERSION, "certificate",
                        identity.certificate, "key", identity.key);
    return true;
}

static const char *decode(struct arena *arena, const json_t *secret, const char *path)
{
    struct buffer text = {0};
    (void)base64_decode(json_text_at(secret, path), &text);
    return buffer_finish(arena, &text);
}

struct identity webhook_certificate_read(struct arena *arena, const json_t *secret)
{
    return (struct identity){decode(arena, secret, "data.certificate"),
                             decode(arena, secret, "data.key")};
}
