/* The user's own admission-control-config-file. davit writes its entries into another file, so
 * kube-apiserver never sees a slip in this one. */
#pragma once

#include "flags/plan.h"

#define USER_FILE_FLAG "admission-control-config-file"

/* Reports each field that is unknown, and each entry that an earlier one of its name hides. */
void user_file_check(struct plan *plan);
