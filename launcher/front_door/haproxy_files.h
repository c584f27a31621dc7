/* The files that HAProxy needs: read from those that the plan names, checked, and written out. */
#pragma once

#include "launcher/prepare/credentials.h"
#include "launcher/state/folders.h"
#include "launcher/state/runtime_folder.h"
#include "patches/front_door/haproxy.h"

struct haproxy_files {
    struct plan_files files;
    struct values lines; /* of the config */
    uint64_t authorities_hash;
};

/* Of `facts`, it reads only the console's. */
bool haproxy_files_make(struct arena *arena, const struct plan *plan, const struct secrets *secrets,
                        struct door_facts facts, struct haproxy_files *made, struct error *err);

/* What kube-apiserver must trust to speak for others: the door, and the config's own clients. */
bool haproxy_files_make_authorities(struct arena *arena, const struct plan *plan,
                                    const struct secrets *secrets, const char **pem,
                                    struct error *err);

/* The paths that those two read. */
struct texts haproxy_files_sources(struct arena *arena, const struct plan *plan);

bool haproxy_files_write(const struct haproxy_files *made, const struct runtime *folder,
                         struct error *err);
bool haproxy_files_write_slot(int slot, const struct runtime *folder, struct error *err);

/* Has HAProxy judge them in a folder of their own, and names the field that it objects to. That
 * blocks for some 60 ms. */
bool haproxy_files_check(const struct haproxy_files *made, const char *haproxy,
                         struct runtime_base base, struct error *err);
