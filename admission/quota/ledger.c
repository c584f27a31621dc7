#include "admission/quota/ledger.h"

#include "lib/base/json.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define FORMAT_VERSION "1"

enum {
    MAX_RETRIES = 32
};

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

bool ledger_key_is_create(const char *key)
{
    return text_ends(key, "/0");
}

static bool is_create_of(const char *key, const json_t *charge, const struct charge_target *target)
{
    return ledger_key_is_create(key) && ledger_key_is_create(target->key) && *target->name &&
           text_equal(json_text_at(charge, "name"), target->name) &&
           text_equal(json_text_at(charge, "namespace"), target->namespace) &&
           text_equal(json_text_at(charge, "resource"), target->resource);
}

static void raise_to(struct usage *largest, const json_t *charge)
{
    AUTO_USAGE struct usage amounts = {0};
    usage_add_json(&amounts, json_at(charge, "usage"));
    usage_raise(largest, &amounts);
}

static void add_to_rivals(struct map *rivals, const json_t *charge)
{
    AUTO_FREE char *name =
        memory_format("%s/%s/%s", json_text_at(charge, "resource"),
                      json_text_at(charge, "namespace"), json_text_at(charge, "name"));
    if (!map_get(rivals, name))
        map_add(rivals, name, memory_alloc(sizeof(struct usage)));
    raise_to(map_get(rivals, name), charge);
}

struct usage ledger_used(const json_t *ledger, const struct charge_target *target)
{
    struct usage used = {0};
    struct map rivals = {0};
    struct usage *largest = NULL;
    const char *key = NULL;
    json_t *charge = NULL;
    usage_add_json(&used, json_at(ledger, "settled"));
    json_object_foreach(json_at(ledger, "charges"), key, charge) {
        if (text_equal(key, target->key) || is_create_of(key, charge, target) ||
            json_equal(json_at(charge, "covered"), json_at(ledger, "term")))
            continue;
        if (ledger_key_is_create(key) && *json_text_at(charge, "name"))
            add_to_rivals(&rivals, charge);
        else
            usage_add_json(&used, json_at(charge, "usage"));
    }
    MAP_EACH(largest, &rivals) {
        usage_add(&used, largest, 1);
        usage_clear(largest);
    }
    map_clear(&rivals, free);
    return used;
}

/* So that a client that retries one name cannot fill the ledger, its charges become one when there
 * are many. That one's key is no object's, so it can only lapse. */
static const char *merge_retries(struct arena *arena, json_t *charges,
                                 const struct charge_target *target, struct usage *largest)
{
    struct texts keys = {0};
    const char *key = NULL;
    json_t *charge = NULL;
    json_object_foreach(charges, key, charge)
        if (is_create_of(key, charge, target))
            texts_add(arena, &keys, key);
    if (keys.count < MAX_RETRIES)
        return target->key;
    FOR_EACH(each, &keys) {
        raise_to(largest, json_object_get(charges, *each));
        json_object_del(charges, *each);
    }
    return arena_format(arena, "retries-%s", target->key);
}

void ledger_charge(json_t *ledger, const struct charge_target *target, const struct usage *amounts)
{
    json_t *charges = json_at(ledger, "charges");
    AUTO_ARENA struct arena arena = {0};
    AUTO_USAGE struct usage largest = {0};
    raise_to(&largest, json_object_get(charges, target->key));
    usage_raise(&largest, amounts);
    const char *key = merge_retries(&arena, charges, target, &largest);
    json_object_set_new(charges, key,
                        json_pack("{s:s, s:s, s:s, s:s, s:o}", "review", target->review, "resource",
                                  target->resource, "namespace", target->namespace, "name",
                                  target->name, "usage", usage_to_json(&largest)));
}

void ledger_refund(json_t *ledger, const char *key)
{
    json_object_del(json_at(ledger, "charges"), key);
}
