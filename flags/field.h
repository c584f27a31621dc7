/* Every field of both config kinds: its spelling in each, its type, and what becomes of it. */
#pragma once

#include <stddef.h>

enum config_kind {
    KIND_MASTER, /* MasterConfig, of OpenShift 3 */
    KIND_KUBE,   /* KubeAPIServerConfig, of OpenShift 4, MicroShift and HyperShift */
    KIND_COUNT,
};

enum field_type {
    TYPE_TEXT,
    TYPE_PATH,
    TYPE_NUMBER, /* for which 0 means unset, as Go writes that */
    TYPE_LIMIT,  /* a number for which 0 means none */
    TYPE_BOOL,
    TYPE_TEXTS,
    TYPE_PATHS,
    TYPE_LIST,      /* of mappings, which the code that uses it reads */
    TYPE_MAPPING,   /* likewise */
    TYPE_ARGUMENTS, /* flag names to values */
    TYPE_PLUGINS,   /* admission plugin names to their entries */
    TYPE_ANY,       /* never looked into */
};

enum field_use {
    AS_FLAG,          /* `detail` is the flag that takes the value as it is */
    AS_AUDIT_FLAG,    /* likewise, while auditConfig.enabled is true */
    AS_CODED,         /* read by name; `detail` says what becomes of it, for docs/fields.md */
    AS_GUARD_SETTING, /* `detail` is the guard that reads it; or else it is ignored */
    AS_CONTROLLERS, /* `detail` says what becomes of it with --controllers; or else it is ignored */
    AS_SCHEDULER,   /* likewise */
    AS_IGNORED,     /* for these three, `detail` is the reason */
    AS_DROPPED,
    AS_UNENFORCED,
};

struct field {
    const char *paths[KIND_COUNT]; /* NULL in a kind that lacks the field */
    enum field_type type;
    enum field_use use;
    const char *detail;
};

extern const struct field fields[];
extern const size_t field_count;

/* The row for a path as either kind spells it. It is a bug to ask for one that has none. */
size_t field_index(const char *path);

const char *config_kind_name(enum config_kind kind);
