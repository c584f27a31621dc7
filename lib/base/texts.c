#include "lib/base/texts.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

void texts_add(struct arena *arena, struct texts *texts, const char *text)
{
    LIST_APPEND(arena, texts, text);
}

void texts_add_once(struct arena *arena, struct texts *texts, const char *text)
{
    if (!texts_has(texts, text))
        texts_add(arena, texts, text);
}

bool texts_has(const struct texts *texts, const char *text)
{
    FOR_EACH(item, texts)
        if (text_equal(*item, text))
            return true;
    return false;
}

bool texts_has_prefix_of(const struct texts *prefixes, const char *text)
{
    FOR_EACH(prefix, prefixes)
        if (text_after(text, *prefix))
            return true;
    return false;
}

static int compare_items(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void texts_sort(struct texts *texts)
{
    if (texts->count > 1)
        qsort(texts->items, texts->count, sizeof *texts->items, compare_items);
}

struct texts texts_of(struct arena *arena, const char *text)
{
    return texts_split(arena, text, "");
}

struct texts texts_split(struct arena *arena, const char *text, const char *separators)
{
    struct texts pieces = {0};
    while (text_is_set(text)) {
        size_t length = strcspn(text, separators);
        if (length > 0)
            texts_add(arena, &pieces, arena_slice(arena, text, length));
        text += length + (text[length] != '\0');
    }
    return pieces;
}

const char *texts_join(struct arena *arena, const struct texts *texts, const char *separator)
{
    struct buffer joined = {0};
    FOR_EACH(item, texts) {
        buffer_add_text(&joined, item == texts->items ? "" : separator);
        buffer_add_text(&joined, *item);
    }
    return buffer_finish(arena, &joined);
}

char **texts_to_vector(struct arena *arena, const struct texts *texts)
{
    char **vector = arena_alloc(arena, (texts->count + 1) * sizeof *vector);
    for (size_t i = 0; i < texts->count; i++)
        vector[i] = arena_copy(arena, texts->items[i]);
    return vector;
}
