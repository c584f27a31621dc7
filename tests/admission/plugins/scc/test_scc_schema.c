#include "admission/plugins/scc/scc_crd.yaml.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "tests/support/unit.h"

static size_t check_schema(json_t *scc, json_t *owner, const char *key, const json_t *schema);

static void put(json_t *owner, const char *key, json_t *value)
{
    json_array_clear(owner);
    if (key)
        json_object_set_new(owner, key, value);
    else
        json_array_append_new(owner, value);
}

static size_t check_members(json_t *scc, json_t *object, const json_t *schema)
{
    size_t count = 0;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach(json_at(schema, "properties"), name, member)
        count += check_schema(scc, object, name, member);
    return count;
}

/* Puts a wrong value and then a right one in that place, and returns how many places it tried. */
static size_t check_schema(json_t *scc, json_t *owner, const char *key, const json_t *schema)
{
    json_auto_t *samples = json_pack("{s:s, s:i, s:b, s:[], s:{}}", "string", "x", "integer", 1,
                                     "boolean", true, "array", "object");
    json_t *right = json_object_get(samples, json_text_at(schema, "type"));
    struct error err;
    put(owner, key, json_real(0.5));
    assert_false(scc_check_shape(scc, &err));
    put(owner, key, json_incref(right));
    assert_true(scc_check_shape(scc, &err));
    return 1 + (json_is_array(right) ? check_schema(scc, right, NULL, json_at(schema, "items"))
                                     : check_members(scc, right, schema));
}

TEST(every_field_of_the_crd_is_checked_as_its_type)
{
    json_auto_t *crds = embedded_parse(scc_crd_yaml);
    const json_t *version = json_array_get(json_at(json_array_get(crds, 0), "spec.versions"), 0);
    json_auto_t *scc = json_object();
    assert_true(check_members(scc, scc, json_at(version, "schema.openAPIV3Schema")) > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_the_crd_is_checked_as_its_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
