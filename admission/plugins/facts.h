/* What a guard may ask about the cluster. No question blocks: one that cannot be answered yet is
 * noted, the guard says that it must wait, and it is run again once the answer is there. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum freshness {
    FACT_IF_KNOWN, /* do not find out */
    FACT_LIKELY,   /* good enough to word a refusal, and cheap to ask of many names */
    FACT_CACHED,
    FACT_FRESH, /* learned since the request arrived; a refusal must rest on such facts */
};

enum access_answer {
    ACCESS_UNKNOWN,
    ACCESS_DENIED,
    ACCESS_ALLOWED,
};

/* Whether someone may do something in the request's namespace. The verb, the group and the
 * resource are string constants. */
struct access {
    const json_t *user; /* a UserInfo */
    const char *verb;
    const char *group;
    const char *resource; /* may have a subresource, as in "pods/binding" */
    const char *name;
    bool is_cluster_wide; /* and so in no namespace */
};

enum read_need {
    READ_REQUIRED,  /* if it fails, the request is refused */
    READ_IF_SERVED, /* if it fails, the object counts as absent */
};

struct scc_set;

/* What these return is borrowed until the guard returns, and NULL if it is not known yet. */
struct facts {
    /* The `labels` and `annotations` of the request's namespace. */
    const json_t *(*namespace)(enum freshness freshness, void *context);
    const struct scc_set *(*sccs)(void *context);
    /* What the API has at this path now, or JSON's null if it has nothing. */
    json_t *(*read)(const char *path, enum read_need need, void *context);
    /* A cached yes always counts as fresh. */
    enum access_answer (*may)(const struct access *access, enum freshness freshness, void *context);
    /* An array of those of the request's namespace. */
    json_t *(*limit_ranges)(enum freshness freshness, void *context);
    void *context;
    bool publishes_service_ca; /* so a namespace that lacks that ConfigMap is about to get it */
    bool lacks_service_ca;     /* none runs, so that ConfigMap is not worth a read */
    unsigned pinned_groups;    /* as in local_apiservices.h */
};
