/* A quantity's canonical form must stand for the same amount, and so must that of a sum. */
#include "lib/kube/quantity.h"
#include "tests/fuzz/fuzz.h"

#define MAX_NANOS ((__int128)INT64_MAX * QUANTITY_ONE)

/* A sum can be larger than any quantity that is read, and then reads back as the largest. */
static void check_reads_back(struct quantity quantity)
{
    __int128 expected = quantity.nanos > MAX_NANOS    ? MAX_NANOS
                        : quantity.nanos < -MAX_NANOS ? -MAX_NANOS
                                                      : quantity.nanos;
    struct quantity again;
    assert(quantity_parse(quantity_format(quantity).text, &again) && again.nanos == expected);
}

static void fuzz(struct arena *arena, const char *const *parts)
{
    (void)arena;
    struct quantity first;
    if (!quantity_parse(parts[0], &first))
        return;
    assert(first.nanos >= -MAX_NANOS && first.nanos <= MAX_NANOS);
    check_reads_back(first);

    /* Not fuzz_json, which takes no string or number by itself. */
    json_auto_t *other = json_loads(parts[1], JSON_DECODE_ANY, NULL);
    struct quantity charged = quantity_charged(other);
    struct quantity read;
    if (quantity_from_json(other, &read))
        assert(charged.nanos == read.nanos);
    else
        assert(charged.nanos == (other && !json_is_null(other) ? MAX_NANOS : 0));

    struct quantity sum = first;
    quantity_add(&sum, charged, -3);
    assert(sum.nanos + charged.nanos + charged.nanos + charged.nanos == first.nanos);
    assert(sum.style == (first.nanos != 0 ? first.style : charged.style));
    check_reads_back(sum);
}
