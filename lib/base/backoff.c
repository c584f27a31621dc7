#include "lib/base/backoff.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/random.h>

int64_t backoff_next_ms(struct backoff *backoff)
{
    int64_t step_ms = MIN(backoff->first_ms << MIN(backoff->failures, 20), backoff->max_ms);
    backoff->failures += backoff->failures < INT_MAX;
    uint16_t chance = 0;
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) != sizeof chance)
        return step_ms;
    return step_ms - step_ms / 4 * chance / UINT16_MAX;
}
