#include "hooks/webhook/certificate.h"

#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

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

bool webhook_certificate_read(struct arena *arena, const json_t *secret, struct identity *identity,
                              struct error *err)
{
    if (!text_equal(decode(arena, secret, "data.version"), FORMAT_VERSION))
        return error_set(err, "its Secret is not of version " FORMAT_VERSION
                              "; use the davit that made it, or delete it");
    *identity = (struct identity){decode(arena, secret, "data.certificate"),
                                  decode(arena, secret, "data.key")};
    return true;
}
