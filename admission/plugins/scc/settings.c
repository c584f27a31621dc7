#include "admission/plugins/scc/settings.h"

#include "lib/base/text.h"

#include <inttypes.h>

enum {
    MAX_LEVELS_PER_BLOCK = 100000
};

const struct scc_settings *scc_settings_read(const struct config *config, struct findings *findings)
{
    static const struct record_field layout[] = {{"uidAllocatorRange", TYPE_TEXT},
                                                 {"mcsAllocatorRange", TYPE_TEXT},
                                                 {"mcsLabelsPerProject", TYPE_NUMBER}};
    const struct setting *allocator = config_field(config, SCC_ALLOCATOR_FIELD);
    struct scc_settings *settings = arena_alloc(findings->arena, sizeof *settings);
    struct id_pool *pool = &settings->pool;
    struct setting parts[COUNT_OF(layout)];
    struct error err;
    *settings = (struct scc_settings){id_pool_default, allocator->node != NULL};
    setting_read_record(findings, allocator, layout, COUNT_OF(layout), parts);

    if (parts[0].node && !id_pool_parse_ids(setting_text(&parts[0]), pool, &err))
        findings_add(findings, FATE_INVALID, parts[0].origin, "%s", err.text);
    if (parts[1].node &&
        !id_pool_parse_levels(findings->arena, setting_text(&parts[1]), pool, &err))
        findings_add(findings, FATE_INVALID, parts[1].origin, "%s", err.text);
    int64_t levels = pool->levels_per_block;
    if (parts[2].node && (!text_parse_integer(setting_text(&parts[2]), &levels) || levels < 1 ||
                          levels > MAX_LEVELS_PER_BLOCK))
        findings_add(findings, FATE_INVALID, parts[2].origin,
                     "must be from 1 to 100000, such as 5");
    else
        pool->levels_per_block = levels;
    return settings;
}

const char *scc_settings_format(struct arena *arena, const struct scc_settings *settings)
{
    const struct id_pool *pool = &settings->pool;
    return arena_format(arena, "%" PRId64 "-%" PRId64 "/%" PRId64 " %s/%d,%d %" PRId64 " %d",
                        pool->ids.min, pool->ids.max, pool->block_size, pool->level_prefix,
                        pool->categories, pool->category_count, pool->levels_per_block,
                        settings->grants_restricted);
}
