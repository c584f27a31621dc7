/* What davit remembers of a cluster's data: that there was some, and which servers last served it.
 * The state folder has a record, and so has an embedded etcd's data folder, as either may be lost
 * without the other. */
#pragma once

#include "flags/plan.h"

#define DATA_NO_ID "00000000"

struct data_record {
    const char *place;     /* of the data; NULL if there is no record */
    const char *server;    /* kube-apiserver's version */
    int minor;             /* the one that it had, or emulated */
    const char *etcd;      /* the embedded etcd's version, or "" */
    struct texts prefixes; /* each under which a cluster has been served; may be empty */
    bool is_encrypted;     /* the server had an encryption config */
    bool is_copied;        /* for an upgrade, and not served since */
    bool had_new_cluster;  /* the run had --new-cluster */
};

/* What the record would say of this plan. */
struct data_record data_record_of(struct arena *arena, const struct plan *plan);

/* Fails if either record is there, but is unreadable, damaged or of a later format. The functions
 * that read take such a one for none, and those that write fail on it. */
bool data_record_check(const struct plan *plan, const char *state_folder, struct error *err);

/* The one that is kept with the embedded etcd's data. */
struct data_record data_record_read_own(struct arena *arena, const struct plan *plan);

/* The state folder's, for this data or else for the folder that this config named before. One from
 * before `davit init` made the config is of another cluster, and is passed over. If an external
 * etcd has been served only under other prefixes, the record has those, and no place. */
struct data_record data_record_recall(struct arena *arena, const struct plan *plan,
                                      const char *state_folder);

/* When `davit init` made the config, or 0. */
int64_t data_record_init_ms(const struct plan *plan);

/* New objects that say which versions serve the data: by the plan, and by the record in a data
 * folder, which is NULL if there is none. */
json_t *data_record_describe(const struct plan *plan);
json_t *data_record_load(const char *data_folder);

/* Gives restored data, in the folder that will be its `member`, the record that came with it. */
bool data_record_adopt(const struct plan *plan, const char *member, const json_t *served,
                       struct error *err);

/* Takes over the value, and sets it in the data folder's record, if there is one. */
bool data_record_amend(const struct plan *plan, const char *key, json_t *value, struct error *err);

/* For a plan whose server is ready. */
bool data_record_write(const struct plan *plan, const char *state_folder, bool has_new_cluster,
                       struct error *err);

/* Eight hexadecimal digits, which a new, empty cluster and a restored one each get afresh. They are
 * all 0 for an external etcd, and for data that has not been served yet. */
const char *data_record_id(struct arena *arena, const struct plan *plan);
