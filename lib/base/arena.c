#include "lib/base/arena.h"

#include <stdlib.h>
#include <string.h>

/* Each allocation is its own malloc, so that the sanitizers still see an overrun. */
struct arena_block {
    struct arena_block *next;
    max_align_t data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_alloc(sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

char *arena_slice(struct arena *arena, const char *start, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length > 0)
        memcpy(copy, start, length);
    return copy;
}

char *arena_copy(struct arena *arena, const char *text)
{
    return arena_slice(arena, text, strlen(text));
}

char *arena_take(struct arena *arena, char *text)
{
    char *copy = arena_copy(arena, text);
    free(text);
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_format_list(format, arguments);
    va_end(arguments);
    return arena_take(arena, text);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
{
    /* The capacity is implied: a list is full when its count is zero or a power of two. */
    if ((count & (count - 1)) != 0)
        return items;
    void *larger = arena_alloc(arena, (count ? 2 * count : 1) * item_size);
    if (count > 0)
        memcpy(larger, items, count * item_size);
    return larger;
}

void arena_move(struct arena *to, struct arena *from)
{
    arena_clear(to);
    to->blocks = STEAL(from->blocks);
}

void arena_clear(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}
