#include "launcher/storage/decryption.h"

#include "lib/base/base64.h"
#include "lib/base/text.h"

#include <openssl/evp.h>
#include <sodium.h>
#include <string.h>

enum {
    BLOCK_BYTES = 16,
    GCM_NONCE_BYTES = 12,
};

/* Each gives the first block of the plain text, from a value that is long enough. */
typedef bool opener(const struct buffer *key, const unsigned char *value, unsigned char *plain);

/* The value is a nonce, a tag and the text. The stream's first 32 bytes went into the tag. */
static bool open_secretbox(const struct buffer *key, const unsigned char *value,
                           unsigned char *plain)
{
    unsigned char stream[32 + BLOCK_BYTES];
    if (key->length != crypto_secretbox_KEYBYTES ||
        crypto_stream_xsalsa20(stream, sizeof stream, value, (const unsigned char *)key->data) != 0)
        return false;
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        plain[i] =
            stream[32 + i] ^ value[crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES + i];
    return true;
}

static bool open_aes(const char *mode, size_t nonce_bytes, const struct buffer *key,
                     const unsigned char *value, unsigned char *plain)
{
    AUTO_FREE char *name = memory_format("aes-%zu-%s", 8 * key->length, mode);
    const EVP_CIPHER *cipher = EVP_get_cipherbyname(name);
    EVP_CIPHER_CTX *context = memory_check(EVP_CIPHER_CTX_new());
    int length = 0;
    bool is_open = cipher &&
                   EVP_DecryptInit(context, cipher, (const unsigned char *)key->data, value) &&
                   EVP_CIPHER_CTX_set_padding(context, 0) &&
                   EVP_DecryptUpdate(context, plain, &length, value + nonce_bytes, BLOCK_BYTES);
    EVP_CIPHER_CTX_free(context);
    return is_open;
}

static bool open_cbc(const struct buffer *key, const unsigned char *value, unsigned char *plain)
{
    return open_aes("cbc", BLOCK_BYTES, key, value, plain);
}

static bool open_gcm(const struct buffer *key, const unsigned char *value, unsigned char *plain)
{
    return open_aes("gcm", GCM_NONCE_BYTES, key, value, plain);
}

/* In protobuf, CBOR or JSON. A custom resource may begin with any field. */
static bool starts_object(const unsigned char *plain)
{
    bool is_json = memcmp(plain, "{\"", 2) == 0;
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        is_json = is_json && plain[i] >= ' ';
    return is_json || memcmp(plain, "k8s", sizeof "k8s") == 0 ||
           memcmp(plain, "\xd9\xd9\xf7", 3) == 0;
}

bool decryption_works(const char *provider, const char *secret, const char *bytes, size_t length)
{
    static const struct {
        const char *name;
        opener *open;
    } providers[] = {{"secretbox:", open_secretbox}, {"aescbc:", open_cbc}, {"aesgcm:", open_gcm}};
    const size_t least_bytes =
        crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES + BLOCK_BYTES;
    AUTO_BUFFER struct buffer key = {0};
    unsigned char plain[2 * BLOCK_BYTES];
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (text_after(provider, providers[i].name))
            return length >= least_bytes && base64_decode(secret, &key) &&
                   providers[i].open(&key, (const unsigned char *)bytes, plain) &&
                   starts_object(plain);
    return true;
}
