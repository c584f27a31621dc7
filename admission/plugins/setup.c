#include "admission/plugins/setup.h"

#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

void guard_setup_read(struct guard_setup *setup, const char *kind,
                      const struct record_field *layout, size_t count, struct setting *members)
{
    struct record_field *all = arena_alloc(setup->arena, (count + 2) * sizeof *all);
    struct setting *parts = arena_alloc(setup->arena, (count + 2) * sizeof *parts);
    setup->has_read_configuration = true;
    memcpy(all, layout, count * sizeof *all);
    all[count] = (struct record_field){"kind", TYPE_TEXT};
    all[count + 1] = (struct record_field){"apiVersion", TYPE_TEXT};
    setting_read_record(setup->findings, &setup->configuration, all, count + 2, parts);
    memcpy(members, parts, count * sizeof *members);
    if (parts[count].node && !text_equal_any_case(setting_text(&parts[count]), kind))
        findings_add(setup->findings, FATE_INVALID, parts[count].origin,
                     "is not the kind that this plugin reads; make it %s", kind);
}

bool guard_setup_lacks_config(struct guard_setup *setup)
{
    if (!setup->configuration.node)
        setup->idle = "it does nothing without a config";
    return !setup->configuration.node;
}

struct setting guard_setup_field(struct guard_setup *setup, const char *path, enum field_type type)
{
    struct setting field = *config_field(setup->config, path);
    texts_add_once(setup->arena, &setup->fields_read, path);
    field.values = (struct values){0};
    setting_read(setup->findings, type, &field);
    return field;
}

int64_t guard_setup_number(struct guard_setup *setup, const struct setting *setting, int64_t min,
                           int64_t max)
{
    int64_t number = 0;
    if (setting->node &&
        (!text_parse_integer(setting_text(setting), &number) || number < min || number > max))
        findings_add(setup->findings, FATE_INVALID, setting->origin,
                     "must be from %" PRId64 " to %" PRId64, min, max);
    return number;
}

void guard_setup_add_network(struct guard_setup *setup, const struct value *value, const char *text,
                             struct networks *networks)
{
    struct network network;
    if (network_parse(text, &network))
        LIST_APPEND(setup->arena, networks, network);
    else
        findings_add(setup->findings, FATE_INVALID, value->origin,
                     "not a network; write it like 192.0.2.0/24")
            ->subject = value->text;
}
