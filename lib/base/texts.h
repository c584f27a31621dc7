/* A list of texts in an arena. The list borrows the texts that are added to it. */
#pragma once

#include "lib/base/arena.h"

#include <stdbool.h>

struct texts {
    const char **items;
    size_t count;
};

void texts_add(struct arena *arena, struct texts *texts, const char *text);
void texts_add_once(struct arena *arena, struct texts *texts, const char *text);
bool texts_has(const struct texts *texts, const char *text);
bool texts_has_prefix_of(const struct texts *prefixes, const char *text);
void texts_sort(struct texts *texts);

/* A list of that one text, or an empty one if it is NULL or "". */
struct texts texts_of(struct arena *arena, const char *text);

/* Splits at any of the characters in `separators`, and leaves out empty pieces. */
struct texts texts_split(struct arena *arena, const char *text, const char *separators);
const char *texts_join(struct arena *arena, const struct texts *texts, const char *separator);

/* The items followed by NULL, as execve wants them. */
char **texts_to_vector(struct arena *arena, const struct texts *texts);
