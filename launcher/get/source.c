#include "launcher/get/source.h"

struct get_source *sources_add(struct arena *arena, struct sources *sources, const char *name)
{
    struct get_source *source = arena_alloc(arena, sizeof *source);
    source->name = name;
    source->pages = json_array();
    LIST_APPEND(arena, sources, source);
    return source;
}

void sources_clear(struct sources *sources)
{
    FOR_EACH(source, sources)
        json_decref((*source)->pages);
    *sources = (struct sources){0};
}
