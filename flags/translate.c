#include "flags/translate.h"

void translate_config(struct plan *plan)
{
    arguments_translate(plan);
    typed_translate(plan);
    audit_translate(plan);
    etcd_translate(plan);
    pinned_translate(plan);
    items_translate(plan);
    host_names_translate(plan);
    tls_policy_translate(plan);
}
