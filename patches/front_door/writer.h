/* The config while it is being written, and the parts of it that other files write. */
#pragma once

#include "patches/front_door/haproxy.h"

struct writer {
    struct arena *arena;
    const struct plan *plan;
    const struct door_facts *facts;
    struct values lines;
};

void writer_add(struct writer *writer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Notes that the last line has text from there. */
void writer_set_origin(struct writer *writer, struct origin origin);

/* One word in which HAProxy expands nothing. The text must have no line break. */
const char *writer_quote(const struct writer *writer, const char *text);

/* The action that answers with a Kubernetes Status. */
const char *writer_refusal(const struct writer *writer, int code, const char *reason,
                           const char *message);

/* identity.c: who the client is, once for each connection; and the headers that say so. */
void identity_write_session_rules(struct writer *writer);
void identity_write_request_rules(struct writer *writer);
uint64_t identity_fingerprint(const struct plan *plan, uint64_t authorities_hash);

/* handlers.c: OpenShift's handler chain. */
void handlers_write_rules(struct writer *writer);
bool handlers_proxy_console(const struct writer *writer);
