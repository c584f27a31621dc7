#include "admission/plugins/table.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#define DECLARE(id, name) extern const struct guard name;
#define POINT_AT(id, name) [id] = &(name),
GUARDS(DECLARE)

const struct guard *guard_of(enum guard_id id)
{
    static const struct guard *const guards[] = {GUARDS(POINT_AT)};
    return guards[id];
}

enum guard_id guard_find(const char *name)
{
    enum guard_id id = 0;
    while (id < GUARD_COUNT && !text_equal(guard_of(id)->name, name))
        id++;
    return id;
}

bool guard_set_is_empty(const struct guard_set *guards)
{
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        if (guards->is_on[id])
            return false;
    return true;
}

const struct guard_rule *guard_set_rules(const struct guard_set *guards, enum guard_id id)
{
    return guards->entries[id].rules ? guards->entries[id].rules : guard_of(id)->rules;
}

json_t *guard_set_to_json(const struct guard_set *guards)
{
    json_t *list = json_array();
    for (enum guard_id id = 0; guards && id < GUARD_COUNT; id++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:o}", "name", guard_of(id)->name,
                                              "state", guards->entries[id].state, "why",
                                              json_printable(guards->entries[id].why)));
    return list;
}
