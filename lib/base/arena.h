/* Memory with one lifetime: a config and its plan point into each other freely, and go together.
 * A function that takes an arena returns memory that the arena owns. A zeroed arena is empty. */
#pragma once

#include "lib/base/memory.h"

struct arena {
    struct arena_block *blocks;
};

#define AUTO_ARENA CLEANUP(arena_clear)

/* A list is any struct with `items` and `count`. Appending may move the items. */
#define LIST_APPEND(arena, list, ...)                                                              \
    do {                                                                                           \
        __typeof__(*(list)->items) appended = __VA_ARGS__;                                         \
        (list)->items =                                                                            \
            arena_grow(arena, (list)->items, (list)->count, sizeof(__typeof__(appended)));         \
        (list)->items[(list)->count++] = appended;                                                 \
    } while (0)

/* Declares `item`, a pointer to each item in turn. The list must not grow meanwhile. */
#define FOR_EACH(item, list)                                                                       \
    for (__typeof__(*(list)->items) *(item) = (list)->items;                                       \
         (item) && (item) < (list)->items + (list)->count; (item)++)

void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
char *arena_copy(struct arena *arena, const char *text);
char *arena_slice(struct arena *arena, const char *start, size_t length);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Moves a malloc'd text into the arena. */
char *arena_take(struct arena *arena, char *text);

/* Returns `items`, or a larger copy of them, with room for one more. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
    __attribute__((returns_nonnull));

/* Clears `to`, and gives it all that `from` has, which is then empty. */
void arena_move(struct arena *to, struct arena *from);

void arena_clear(struct arena *arena);
