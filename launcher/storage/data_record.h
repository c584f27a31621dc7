/* What davit remembers of a cluster's data: that there was some, and which kube-apiserver last
 * served it. The state folder has a record, and so has an embedded etcd's data folder, as either
 * may be lost without the other. */
#pragma once

#include "flags/plan.h"

/* For a plan whose server is ready. */
bool data_record_write(const struct plan *plan, const char *state_folder, struct error *err);

/* Eight hexadecimal digits, which a new, empty cluster and a restored one each get afresh. They are
 * all 0 for an external etcd, and for data that has not been served yet. */
const char *data_record_id(struct arena *arena, const struct plan *plan);

/* Warns of data that is gone, and of a version that must not follow the last one. */
void data_record_check(struct plan *plan, const char *state_folder);
