/* The one model that both config kinds are read into. It lives in the arena of its findings. */
#pragma once

#include "flags/setting.h"

#include "lib/base/document.h"

/* A file that the config names and whose content the plan needs. */
struct inlined_file {
    const char *path;
    const struct node *root;
    const char *failure; /* NULL if it was read and parsed */
};

struct config {
    const char *name;       /* of the first file */
    struct texts paths;     /* of all of them, as they were given */
    enum config_kind kind;  /* of the first file */
    bool readable;          /* every file parsed; if not, only `findings` means anything */
    struct setting *fields; /* one for each row of the field table */
    struct settings arguments;
    struct settings plugins;
    struct settings command_line;
    struct {
        struct inlined_file *items;
        size_t count;
        struct weight weight; /* together, they have the limits of one file */
    } inlined;
    struct findings findings;
};

/* Reads `paths`, each layered over those before it, and then the files that they inline. `words`
 * are kube-apiserver flags from davit's command line, and `without` is borrowed for the
 * findings, of which every problem becomes one. */
const struct config *config_load(struct arena *arena, const struct texts *paths,
                                 const struct texts *words, const struct texts *without);

/* Never NULL. */
const struct setting *config_field(const struct config *config, const char *path);

/* How this config's kind spells a field, or NULL if it has no such field. */
const char *config_spell(const struct config *config, const char *path);

const struct inlined_file *config_inlined(const struct config *config, const char *path);
