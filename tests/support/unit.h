/* cmocka, after the headers that it needs, and the assertions that it lacks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" does not contain \"%s\"", text ? text : "(null)", part);
}

/* xorshift, so that a property test gives the same cases on every machine. */
static inline uint32_t next_random(uint32_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 17;
    *seed ^= *seed << 5;
    return *seed;
}

static inline void fill_randomly(char *text, size_t size, const char *alphabet, uint32_t *seed)
{
    size_t length = next_random(seed) % size;
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[next_random(seed) % strlen(alphabet)];
    text[length] = '\0';
}
