/* envtest's etcd: the real one, but it ends when the tests' process does. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

/* `words` are the program and its flags. Blocks. `status` is waitpid's. */
bool envtest_etcd_run(const struct texts *words, int *status, struct error *err);
