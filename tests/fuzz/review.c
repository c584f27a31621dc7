/* An admission review's request, a quota and its ledger, to a verdict. */
#include "admission/quota/decision.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(struct arena *arena, const char *const *parts)
{
    (void)arena;
    json_auto_t *review = fuzz_json(parts[0]);
    json_auto_t *quota = fuzz_json(parts[1]);
    json_auto_t *ledger = fuzz_json(parts[2]);
    CLEANUP(quota_spec_clear) struct quota_spec spec = {0};
    struct quota_request request;
    struct error err;
    bool has_spec = quota_spec_read(quota, &spec, &err);
    if (quota_request_read(review, 1700000000, &request, &err) != QUOTA_READ)
        return;
    AUTO_USAGE struct usage charge = {0};
    AUTO_BUFFER struct buffer message = {0};
    if (has_spec && quota_request_matters(&request) &&
        quota_decide("quota", &spec, ledger, &request, &charge, &message) == QUOTA_DENIES)
        assert(message.length > 0);
    quota_request_clear(&request);
}
