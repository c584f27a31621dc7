#include "lib/base/spelling.h"

#include "lib/base/lookalike.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_NAME_LENGTH = 100,
    MIN_STEM_LENGTH = 4,
};

static bool is_same(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* Levenshtein distance, in which two letters that have changed places are one slip. Only the last
 * three rows are kept. `right` is at most MAX_NAME_LENGTH long. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t rows[3][MAX_NAME_LENGTH + 1] = {0};
    size_t length = strlen(right);
    size_t i = 0;
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    while (left[i++]) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            row[j] = MIN(above[j - 1] + !is_same(left[i - 1], right[j - 1]),
                         MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && is_same(left[i - 1], right[j - 2]) &&
                is_same(left[i - 2], right[j - 1]))
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[(i - 1) % 3][length];
}

const char *spelling_nearest(const struct texts *texts, const char *name)
{
    size_t length = strlen(name);
    if (length > MAX_NAME_LENGTH)
        return NULL;
    const char *nearest = NULL;
    size_t too_far = length < 4 ? 2 : MAX(3, length / 4 + 1);
    FOR_EACH(item, texts) {
        size_t other = strlen(*item);
        if (MAX(other, length) - MIN(other, length) >= too_far)
            continue;
        size_t distance = edit_distance(*item, name);
        if (distance < too_far) {
            nearest = *item;
            too_far = distance;
        }
    }
    return nearest;
}

/* The longest that the name starts with, as clientCAFile does with clientCA. Or NULL. */
static const char *find_stem(const struct texts *texts, const char *name)
{
    const char *stem = NULL;
    FOR_EACH(item, texts) {
        size_t length = strlen(*item);
        if (length >= MIN_STEM_LENGTH && 2 * length > strlen(name) &&
            strncmp(*item, name, length) == 0 && (!stem || length > strlen(stem)))
            stem = *item;
    }
    return stem;
}

const char *spelling_suggest(struct arena *arena, const struct texts *texts, const char *name,
                             const char *otherwise)
{
    const char *stray = lookalike_find(name, strlen(name)).name;
    if (stray)
        return arena_format(arena, "; its name has %s, so retype it", stray);
    const char *nearest = spelling_nearest(texts, name);
    nearest = nearest ? nearest : find_stem(texts, name);
    return nearest ? arena_format(arena, "; did you mean %s?", nearest) : otherwise;
}

const char *spelling_suggest_several(struct arena *arena, const struct texts *texts,
                                     const char *name, const char *otherwise)
{
    const size_t most = 3;
    struct texts chosen = {0};
    while (chosen.count < most) {
        struct texts rest = {0};
        FOR_EACH(item, texts)
            if (!texts_has(&chosen, *item))
                texts_add(arena, &rest, *item);
        const char *nearest = spelling_nearest(&rest, name);
        if (!nearest)
            break;
        texts_add(arena, &chosen, nearest);
    }
    return chosen.count > 0
               ? arena_format(arena, "; did you mean %s?", texts_join(arena, &chosen, " or "))
               : otherwise;
}
