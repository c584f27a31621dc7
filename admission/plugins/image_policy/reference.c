#include "admission/plugins/image_policy/reference.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define LOWER DIGITS "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_NAME_BYTES = 255,
    MAX_TAG_BYTES = 128,
};

static bool consists_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

static bool is_digest(const char *text)
{
    static const struct {
        const char *prefix;
        size_t digits;
    } algorithms[] = {{"sha256:", 64}, {"sha384:", 96}, {"sha512:", 128}};
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        const char *digits = text_after(text, algorithms[i].prefix);
        if (digits)
            return strlen(digits) == algorithms[i].digits &&
                   consists_of(digits, DIGITS "abcdefABCDEF");
    }
    return false;
}

static bool is_tag(const char *text)
{
    return consists_of(text, ALPHANUMERIC "_.-") && !strchr(".-", *text) &&
           strlen(text) <= MAX_TAG_BYTES;
}

/* Lower-case words, with a slash, a dot, one or two underscores or any hyphens between them. */
static bool is_path(const char *text)
{
    while (strspn(text, LOWER) > 0) {
        text += strspn(text, LOWER);
        if (*text == '\0')
            return true;
        if (*text == '-')
            text += strspn(text, "-");
        else
            text += text_after(text, "__") ? 2 : strchr("/._", *text) != NULL;
    }
    return false;
}

/* What follows a host, its port and a slash; NULL if the text does not start with those. */
static const char *skip_host(const char *text)
{
    for (;; text++) {
        size_t length = strspn(text, ALPHANUMERIC "-");
        if (length == 0 || text[0] == '-' || text[length - 1] == '-')
            return NULL;
        text += length;
        if (*text != '.')
            break;
    }
    if (*text == ':' && isdigit((unsigned char)text[1]))
        text += 1 + strspn(text + 1, DIGITS);
    return text_after(text, "/");
}

/* Ends the text at `separator`, which may be NULL, and returns what followed. */
static const char *split_off(char *separator)
{
    if (!separator)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

bool image_reference_parse(struct arena *arena, const char *text, struct image_reference *reference)
{
    char *name = arena_copy(arena, text);
    const char *digest = split_off(strchr(name, '@'));
    char *last_slash = strrchr(name, '/');
    const char *tag = split_off(strchr(last_slash ? last_slash : name, ':'));
    const char *path = skip_host(name);
    if ((digest && !is_digest(digest)) || (tag && !is_tag(tag)) || strlen(name) > MAX_NAME_BYTES ||
        !(is_path(name) || (path && is_path(path))))
        return false;

    *reference = (struct image_reference){"", digest ? digest : ""};
    split_off(strchr(name, '/'));
    if (!last_slash && (strchr(name, '.') || text_after(name, "localhost")))
        reference->registry = text;
    else if (last_slash && (strpbrk(name, ".:") || text_equal(name, "localhost")))
        reference->registry = name;
    return true;
}
