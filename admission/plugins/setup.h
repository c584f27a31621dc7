/* Helps a guard to read its config. */
#pragma once

#include "admission/plugins/guard.h"
#include "flags/config.h"
#include "lib/net/network.h"

/* What a guard's `configure` is given. All that it makes lives in the arena. */
struct guard_setup {
    struct arena *arena;
    struct findings *findings;
    const struct config *config;
    struct setting configuration; /* the plugin's own; it may be unset */
    struct texts fields_read;
    bool has_read_configuration;

    /* What it gives back. */
    const void *settings;
    const struct guard_rule *rules; /* NULL for those of its row */
    const char *idle;               /* why it would do nothing, or NULL */
};

/* Reads the plugin's own config, which must be of this kind, as `setting_read_record` does. */
void guard_setup_read(struct guard_setup *setup, const char *kind,
                      const struct record_field *layout, size_t count, struct setting *members);

/* True, with the guard marked as idle, if it has no config of its own. */
bool guard_setup_lacks_config(struct guard_setup *setup);

/* A field of the master config. A guard must read it through here, so that a reload sees it. */
struct setting guard_setup_field(struct guard_setup *setup, const char *path, enum field_type type);

/* 0 if it is unset. One outside the limits is reported. */
int64_t guard_setup_number(struct guard_setup *setup, const struct setting *setting, int64_t min,
                           int64_t max);

/* Adds the network that `text`, which is a part of this value, names; or reports it. */
void guard_setup_add_network(struct guard_setup *setup, const struct value *value, const char *text,
                             struct networks *networks);
