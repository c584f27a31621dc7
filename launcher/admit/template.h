/* Fills in an OpenShift Template, as `oc process` does. */
#pragma once

#include "lib/base/document_text.h"
#include "lib/base/texts.h"

/* `*objects` is a list, whose nodes keep their places in the file. `given` has values, each
 * as NAME=VALUE. Another parameter that is to be
 * generated or asked for gets its own name as its value. `spent` grows by the text that is put in,
 * which has a file's limit. */
bool template_process(struct arena *arena, const struct node *template, const struct texts *given,
                      struct weight *spent, const struct node **objects, struct error *err);
