/* Says why no SCC admits a pod. */
#pragma once

#include "admission/plugins/scc/fit.h"
#include "admission/plugins/scc/set.h"
#include "admission/plugins/scc/usage.h"

/* The message has the errors of each candidate that may be used, the closest first. False if it is
 * not known of all whether they may; the message then leaves those out. */
bool scc_word_refusal(struct arena *arena, const struct scc_list *candidates,
                      const struct scc_pod *pod, const struct scc_users *users,
                      const char **message);
