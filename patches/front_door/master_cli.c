#include "patches/front_door/master_cli.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "patches/front_door/plan.h"
#include "patches/front_door/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *master_set_backend(struct arena *arena, const struct plan *plan, const char *worker,
                               struct backend_choice choice)
{
    struct buffer line = {0};
    int slot = choice.slot;
    buffer_format(&line, "@!%s set map " DOOR_SLOT_MAP " trust %" PRIx64 ";", worker,
                  identity_fingerprint(plan, choice.authorities_hash));
    for (int each = 0; each < DOOR_SLOTS; each++)
        for (size_t i = 0; i < DOOR_BACKENDS; i++)
            buffer_format(&line, "@!%s set server %s%d/apiserver addr %s;", worker,
                          door_backends[i], each, plan->door.slots[choice.rescues ? slot : each]);
    buffer_format(&line, "@!%s set map " DOOR_SLOT_MAP " slot %d;@!%s show table load", worker,
                  slot, worker);
    return buffer_finish(arena, &line);
}

struct texts master_read_workers(struct arena *arena, const char *answer)
{
    struct texts lines = texts_split(arena, answer, "\n");
    struct texts workers = {0};
    FOR_EACH(line, &lines) {
        struct texts words = texts_split(arena, *line, " ");
        int64_t pid = 0;
        if (words.count > 1 && text_equal(words.items[1], "worker") &&
            text_parse_integer(words.items[0], &pid))
            texts_add(arena, &workers, words.items[0]);
    }
    return workers;
}

bool master_add_load(const char *answer, int slot, int64_t *load)
{
    AUTO_FREE char *key = memory_format(" key=%d ", slot);
    const char *table = strstr(answer, "# table:");
    const char *entry = table ? strstr(table, key) : NULL;
    const char *count = entry ? strstr(entry, "conn_cur=") : NULL;
    if (count)
        *load += strtoll(count + strlen("conn_cur="), NULL, 10);
    return table != NULL;
}

bool master_read_busy(const char *answer)
{
    return strstr(answer, "still in progress") != NULL;
}

bool master_read_reload_failure(const char *answer)
{
    const char *count = text_after(strstr(answer, "[failed: "), "[failed: ");
    return count && *count != '0';
}
