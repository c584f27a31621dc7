#include "launcher/storage/decryption.h"
#include "tests/support/unit.h"

#include <sodium.h>
#include <string.h>

#define RIGHT_KEY "YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWE="
#define WRONG_KEY "YmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmI="

TEST(an_object_opens_with_its_key_alone_whatever_field_it_begins_with)
{
    static const char objects[][32] = {
        "k8s\0\n\f\n\2v1\22\6Secret", "{\"kind\":\"Widget\",", "{\"apiVersion\":\"a/v1\",",
        "{\"allowHostDirVolumePlugin\":", "{\"A\":\"\u00e9\",\"apiVersion\":"};
    unsigned char key[crypto_secretbox_KEYBYTES];
    unsigned char value[crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES + sizeof *objects];
    memset(key, 'a', sizeof key);
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++) {
        memset(value, (int)i, crypto_secretbox_NONCEBYTES);
        crypto_secretbox_easy(value + crypto_secretbox_NONCEBYTES,
                              (const unsigned char *)objects[i], sizeof *objects, value, key);
        assert_true(decryption_works("secretbox:v1:k", RIGHT_KEY, (char *)value, sizeof value));
        assert_false(decryption_works("secretbox:v1:k", WRONG_KEY, (char *)value, sizeof value));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_opens_with_its_key_alone_whatever_field_it_begins_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
