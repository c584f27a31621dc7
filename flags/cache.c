#include "flags/cache.h"

#include "flags/probe.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/privacy.h"
#include "lib/base/text.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 2,
    MAX_ANSWERS = 10000,
};

/* The hash only spreads binaries over files; the stamp inside decides. */
struct cache cache_open(struct arena *arena, const char *folder, const char *program,
                        const char *binary)
{
    const char *stamp = file_stamp(arena, binary);
    if (!folder || *stamp == '\0')
        return (struct cache){.program = program, .binary = binary};
    return (struct cache){
        .program = program,
        .binary = binary,
        .folder = folder,
        .path =
            arena_format(arena, "%s/%s-%016" PRIx64 ".json", folder, program, text_hash(binary)),
        .stamp = arena_format(arena, "%d %s", FORMAT_VERSION, stamp),
    };
}

static bool load(const struct cache *cache, struct capabilities *capabilities)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    if (!cache->folder || !privacy_check_owner(cache->path, &err) ||
        !file_read(cache->path, &text, &err))
        return false;
    json_auto_t *entry = json_loads(buffer_text(&text), 0, NULL);
    json_t *answers = json_at(entry, "facts.answers");
    if (!text_equal(json_text_at(entry, "stamp"), cache->stamp) || !json_is_object(answers) ||
        json_object_size(answers) > MAX_ANSWERS ||
        !json_at(entry,
                 text_equal(cache->program, "etcd") ? "facts.version" : "facts.flags.secure-port"))
        return false;
    capabilities->facts = json_incref(json_at(entry, "facts"));
    return true;
}

void cache_store(const struct cache *cache, const struct capabilities *capabilities)
{
    struct error err;
    if (!cache->folder || !file_make_folders(cache->folder, 0700, &err))
        return;
    json_auto_t *entry =
        json_pack("{s:s, s:O}", "stamp", cache->stamp, "facts", capabilities->facts);
    AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT);
    (void)file_replace(cache->path, text, &err);
}

bool cache_describe(const struct cache *cache, struct capabilities *capabilities, struct error *err)
{
    if (load(cache, capabilities))
        return true;
    if (!probe_describe(cache->program, cache->binary, capabilities, err))
        return false;
    cache_store(cache, capabilities);
    return true;
}
