#include "admission/plugins/scc/pool.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/base/texts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_CATEGORY_COUNT = 1024,
    MAX_CATEGORIES = 16,
};

/* More than there can be blocks, times the most levels that each can have. */
#define MANY ((int64_t)1 << 50)

const struct id_pool id_pool_default = {
    .ids = {1000000000, 1999999999},
    .block_size = 10000,
    .level_prefix = "s0:",
    .categories = 2,
    .category_count = MAX_CATEGORY_COUNT,
    .levels_per_block = 5,
};

bool id_pool_parse_ids(const char *text, struct id_pool *pool, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    size_t length = strcspn(text, "/");
    struct id_ranges ids = id_ranges_parse(&arena, arena_slice(&arena, text, length));
    int64_t size = 0;
    if (ids.count != 1 || text[length] != '/' || !text_parse_integer(text + length + 1, &size))
        return error_set(err, "not a range of ids and a block size; write it like "
                              "1000000000-1999999999/10000");
    if (size < 1 || size > ids.items[0].max - ids.items[0].min + 1)
        return error_set(err, "the block size must be at least 1, and fit in the range");
    pool->ids = ids.items[0];
    pool->block_size = size;
    return true;
}

bool id_pool_parse_levels(struct arena *arena, const char *text, struct id_pool *pool,
                          struct error *err)
{
    size_t length = strcspn(text, "/");
    struct texts numbers = texts_split(arena, text_after(text + length, "/"), ",");
    int64_t categories = 0;
    int64_t count = MAX_CATEGORY_COUNT;
    if (length == 0 || text_has_control(text) || numbers.count < 1 || numbers.count > 2 ||
        !text_parse_integer(numbers.items[0], &categories) ||
        (numbers.count == 2 && !text_parse_integer(numbers.items[1], &count)))
        return error_set(err, "not a range of SELinux levels; write it like s0:/2 or s0:/2,512");
    if (categories < 1 || categories > MIN(count, MAX_CATEGORIES) || count > MAX_CATEGORY_COUNT)
        return error_set(err, "a level must have 1 to 16 categories, of at most 1024");
    const char *separator = strchr(":,", text[length - 1]) ? ""
                            : memchr(text, ':', length)    ? ","
                                                           : ":";
    pool->level_prefix = arena_format(arena, "%.*s%s", (int)length, text, separator);
    pool->categories = (int)categories;
    pool->category_count = (int)count;
    return true;
}

/* In how many ways `k` can be chosen of `n`, or MANY if that is more. */
static int64_t choose(int64_t n, int64_t k)
{
    int64_t ways = k <= n;
    for (int64_t i = 1; i <= k && ways > 0 && ways < MANY; i++)
        ways = ways * (n - k + i) / i;
    return MIN(ways, MANY);
}

int64_t id_pool_count(const struct id_pool *pool)
{
    int64_t levels = choose(pool->category_count, pool->categories);
    return MIN((pool->ids.max - pool->ids.min + 1) / pool->block_size,
               (levels - 1) / pool->levels_per_block + 1);
}

int64_t id_pool_first_id(const struct id_pool *pool, int64_t block)
{
    return pool->ids.min + block * pool->block_size;
}

const char *id_pool_format_ids(struct arena *arena, const struct id_pool *pool, int64_t block)
{
    return arena_format(arena, "%" PRId64 "/%" PRId64, id_pool_first_id(pool, block),
                        pool->block_size);
}

/* Levels are numbered in the combinatorial number system. */
const char *id_pool_format_level(struct arena *arena, const struct id_pool *pool, int64_t block)
{
    struct buffer level = {0};
    int64_t number = block * pool->levels_per_block;
    buffer_add_text(&level, pool->level_prefix);
    for (int k = pool->categories; k > 0; k--) {
        int category = k - 1;
        while (choose(category + 1, k) <= number)
            category++;
        number -= choose(category, k);
        buffer_format(&level, "c%d%s", category, k > 1 ? "," : "");
    }
    return buffer_finish(arena, &level);
}

/* -1 if it is none of the pool's. */
static int64_t number_of_level(struct arena *arena, const struct id_pool *pool, const char *level)
{
    struct texts names = texts_split(arena, text_after(level, pool->level_prefix), ",");
    bool is_there[MAX_CATEGORY_COUNT] = {0};
    FOR_EACH(name, &names) {
        int64_t category = 0;
        if (**name != 'c' || !text_parse_integer(*name + 1, &category) || category < 0 ||
            category >= pool->category_count)
            return -1;
        is_there[category] = true;
    }
    int64_t number = 0;
    int k = 0;
    for (int category = 0; category < pool->category_count; category++)
        if (is_there[category])
            number += choose(category, ++k);
    return k == pool->categories ? number : -1;
}

void id_pool_find_taken(struct arena *arena, const struct id_pool *pool, const json_t *annotations,
                        struct id_ranges *blocks)
{
    static const char *const keys[] = {UID_RANGE_ANNOTATION, GROUPS_ANNOTATION};
    AUTO_ARENA struct arena scratch = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct id_ranges ranges =
            id_ranges_parse(&scratch, json_string_value(json_object_get(annotations, keys[i])));
        FOR_EACH(range, &ranges)
            if (range->max >= pool->ids.min && range->min <= pool->ids.max)
                LIST_APPEND(arena, blocks,
                            {MAX(range->min - pool->ids.min, 0) / pool->block_size,
                             (range->max - pool->ids.min) / pool->block_size});
    }
    int64_t number = number_of_level(
        &scratch, pool, json_string_value(json_object_get(annotations, MCS_ANNOTATION)));
    if (number >= 0)
        LIST_APPEND(arena, blocks,
                    {number / pool->levels_per_block, number / pool->levels_per_block});
}
