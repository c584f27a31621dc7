#include "admission/quota/ledger.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <inttypes.h>

#define FORMAT_VERSION "1"

json_t *ledger_new(int64_t term)
{
    return json_pack("{s:I, s:i, s:{}, s:[], s:{}}", "term", (json_int_t)term, "generation", 0,
                     "settled", "uncounted", "charges");
}

json_t *ledger_decode(const json_t *config_map)
{
    json_auto_t *ledger = json_loads(json_text_at(config_map, "data.ledger"), 0, NULL);
    bool is_sound = text_equal(json_text_at(config_map, "data.version"), FORMAT_VERSION) &&
                    json_is_object(json_at(ledger, "settled")) &&
                    json_is_object(json_at(ledger, "charges"));
    return is_sound ? json_incref(ledger) : NULL;
}

json_t *ledger_encode(const char *name, int64_t version, const json_t *ledger)
{
    AUTO_FREE char *text = json_dumps(ledger, JSON_COMPACT);
    return json_pack("{s:{s:s, s:o*, s:{s:s}}, s:{s:s, s:s}}", "metadata", "name", name,
                     "resourceVersion", version ? json_sprintf("%" PRId64, version) : NULL,
                     "labels", LEDGER_LABEL, "", "data", "version", FORMAT_VERSION, "ledger", text);
}

int64_t ledger_term(const json_t *ledger)
{
    return json_integer_value(json_at(ledger, "term"));
}

int64_t ledger_generation(const json_t *ledger)
{
    return json_integer_value(json_at(ledger, "generation"));
}

json_t *ledger_copy(json_t *ledger)
{
    json_t *copy = json_copy(ledger);
    json_object_set_new(copy, "charges", json_copy(json_at(ledger, "charges")));
    return copy;
}

struct usage ledger_used(const json_t *ledger, const char *except_key)
{
    struct usage used = {0};
    const char *key = NULL;
    json_t *charge = NULL;
    json_t *charges = json_at(ledger, "charges");
    usage_add_json(&used, json_at(ledger, "settled"));
    json_object_foreach(charges, key, charge)
        if (!text_equal(key, except_key))
            usage_add_json(&used, json_object_get(charge, "usage"));
    return used;
}

void ledger_charge(json_t *ledger, const struct charge_target *target, const struct usage *amounts)
{
    json_t *charges = json_at(ledger, "charges");
    AUTO_USAGE struct usage largest = {0};
    usage_add_json(&largest, json_at(json_object_get(charges, target->key), "usage"));
    usage_raise(&largest, amounts);
    json_object_set_new(charges, target->key,
                        json_pack("{s:s, s:s, s:s, s:s, s:o}", "review", target->review, "resource",
                                  target->resource, "namespace", target->namespace, "name",
                                  target->name, "usage", usage_to_json(&largest)));
}

void ledger_refund(json_t *ledger, const char *key)
{
    json_object_del(json_at(ledger, "charges"), key);
}
