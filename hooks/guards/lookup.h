/* Gets the facts for one review: from the caches, or else from the server. */
#pragma once

#include "admission/plugins/facts.h"
#include "hooks/common/informer.h"
#include "hooks/guards/access_cache.h"
#include "hooks/guards/fetches.h"

/* All borrowed. */
struct fact_sources {
    struct fetches *fetches;
    struct informer *namespaces;
    struct informer *limit_ranges; /* which keeps `spec`; may be NULL */
    struct informer
        *service_ca_operator; /* of its Secret; NULL if davit runs a service CA itself */
    struct informer *scc_informer;
    const struct scc_set *sccs; /* NULL unless it has all the standard ones */
    struct access_cache *access;
    bool has_scopes; /* an authorizer that grants nothing, but makes a list of rules incomplete */
    bool publishes_service_ca;
};

struct lookup;

/* Called when no request is under way any more, or as soon as one fails. `may_pass` says that the
 * server has asked for another try, which the next run makes. It may free the lookup. */
typedef void lookup_callback(const char *failure, bool may_pass, void *context);

/* Borrows the sources and the namespace. */
struct lookup *lookup_new(const struct fact_sources *sources, const char *namespace,
                          lookup_callback *on_done, void *context);
void lookup_free(struct lookup *lookup);

/* For one run of the guards. */
struct facts lookup_begin_run(struct lookup *lookup);

/* Whether that run has sent any request. */
bool lookup_is_busy(const struct lookup *lookup);

/* From now on, nothing that has been read so far counts, nor does the cached namespace. */
void lookup_distrust(struct lookup *lookup);
