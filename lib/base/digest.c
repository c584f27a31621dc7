#include "lib/base/digest.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <openssl/sha.h>
#include <string.h>

const char *digest_text(struct arena *arena, const char *text)
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text, strlen(text), bytes);
    return text_hexadecimal(arena, bytes, sizeof bytes);
}

/* A part is a list of texts. */
static void append(struct digest *digest, const char *name, const char *text)
{
    AUTO_FREE char *key = text_printable(name);
    if (!digest->parts)
        digest->parts = json_object();
    if (!json_object_get(digest->parts, key))
        json_object_set_new(digest->parts, key, json_array());
    json_array_append_new(json_object_get(digest->parts, key), json_printable(text));
}

void digest_add(struct digest *digest, const char *name, const char *content)
{
    AUTO_ARENA struct arena arena = {0};
    if (content)
        append(digest, name, digest_text(&arena, content));
}

void digest_add_json(struct digest *digest, const char *name, const json_t *content)
{
    AUTO_FREE char *text = json_dumps(content, JSON_COMPACT | JSON_SORT_KEYS);
    digest_add(digest, name, text);
}

void digest_add_argument(struct digest *digest, const char *argument)
{
    AUTO_ARENA struct arena arena = {0};
    const char *equals = strchr(argument, '=');
    if (equals && text_after(argument, "--"))
        append(digest, arena_slice(&arena, argument, (size_t)(equals - argument)), equals + 1);
    else
        digest_add(digest, "the command line", argument);
}

static const char *show(struct arena *arena, json_t *part)
{
    struct texts values = json_to_texts(arena, part);
    return part ? texts_join(arena, &values, " ") : "(unset)";
}

struct texts digest_compare(struct arena *arena, const struct digest *old, const struct digest *new)
{
    json_auto_t *all = json_object();
    json_object_update(all, old->parts);
    json_object_update(all, new->parts);
    struct texts names = json_to_texts(arena, all);
    struct texts lines = {0};
    texts_sort(&names);
    FOR_EACH(name, &names) {
        json_t *before = json_object_get(old->parts, *name);
        json_t *after = json_object_get(new->parts, *name);
        if (json_equal(before, after))
            continue;
        texts_add(arena, &lines,
                  text_after(*name, "--") ? arena_format(arena, "%s: %s -> %s", *name,
                                                         show(arena, before), show(arena, after))
                                          : arena_format(arena, "%s changed", *name));
    }
    return lines;
}

void digest_clear(struct digest *digest)
{
    json_decref(STEAL(digest->parts));
}
