/* What became of each setting that was not applied as written. */
#pragma once

#include "lib/base/texts.h"

#include <stdbool.h>

/* In order of gravity. */
enum fate {
    FATE_TRANSLATED, /* an old spelling with an exact modern form */
    FATE_IGNORED,    /* it asks nothing of this server */
    FATE_DROPPED,    /* a feature is lost, and nothing is opened */
    FATE_UNENFORCED, /* a restriction is lost */
    FATE_INVALID,
};

/* Where a value came from. For one that davit chose, `file` is NULL and `path` says why. */
struct origin {
    const char *file;
    int line; /* 0 if it has none */
    const char *path;
};

struct finding {
    enum fate fate;
    struct origin origin;
    const char *subject;  /* the item meant, where the path names a list; may be NULL */
    const char *reason;   /* findings with equal reasons share a line in the log */
    const char *name;     /* what --without takes, to accept it; or NULL */
    bool may_pass;        /* with no change to the config, as a busy port may */
    bool is_version_skew; /* which `run` refuses, unless it is told to allow it */
};

struct findings {
    struct arena *arena;
    struct finding *items;
    size_t count;
    struct finding unlisted;     /* stands in for those past the limit */
    const struct texts *without; /* the names whose loss is accepted; may be NULL */
};

/* Returns the new finding, for the caller to complete before it adds another. */
struct finding *findings_add(struct findings *findings, enum fate fate, struct origin origin,
                             const char *format, ...) PRINTF_LIKE(4, 5);

size_t findings_count(const struct findings *findings, enum fate fate);

/* Once they are, the last one is invalid, and no more are kept. */
bool findings_are_full(const struct findings *findings);

/* Whether none is invalid, of those that were added since there were `count`. */
bool findings_are_valid_since(const struct findings *findings, size_t count);

/* Whether the values of --without, which may be NULL, have this name or `all`. */
bool findings_are_waived(const struct texts *without, const char *name);

const char *fate_name(enum fate fate);

/* "subject: reason". */
const char *finding_message(struct arena *arena, const struct finding *finding);

/* "file:line", and "file:line: path", each without the parts that are absent. */
const char *origin_place(struct arena *arena, struct origin origin);
const char *origin_format(struct arena *arena, struct origin origin);
