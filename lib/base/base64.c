#include "lib/base/base64.h"

#include <assert.h>
#include <limits.h>
#include <openssl/evp.h>
#include <string.h>

const char *base64_encode(struct arena *arena, const void *bytes, size_t length)
{
    assert(length < INT_MAX / 2);
    unsigned char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(text, bytes, (int)length);
    return (const char *)text;
}

const char *base64_encode_text(struct arena *arena, const char *text)
{
    return text ? base64_encode(arena, text, strlen(text)) : NULL;
}

bool base64_decode(const char *text, struct buffer *bytes)
{
    size_t length = strlen(text);
    /* OpenSSL takes a hyphen for the start of a PEM trailer, and stops there content. */
    if (length > INT_MAX || strchr(text, '-'))
        return false;
    AUTO_FREE unsigned char *decoded = memory_alloc(length + 3);
    EVP_ENCODE_CTX *context = memory_check(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(context);
    int most = 0;
    int rest = 0;
    bool valid =
        EVP_DecodeUpdate(context, decoded, &most, (const unsigned char *)text, (int)length) >= 0 &&
        EVP_DecodeFinal(context, decoded + most, &rest) == 1;
    EVP_ENCODE_CTX_free(context);
    if (valid)
        buffer_add(bytes, decoded, (size_t)most + (size_t)rest);
    return valid;
}
