/* The state of the cluster quota hook, and what each of its files offers the others.
 *
 * Every replica knows the quotas, the mapping and the ledgers, and admits requests by charging the
 * ledgers. The one that holds the Lease also counts, settles the ledgers and publishes status. */
#pragma once

#include "admission/quota/decision.h"
#include "hooks/common/hook.h"
#include "hooks/quota/counter.h"
#include "hooks/quota/mapping.h"
#include "lib/kube/lease.h"
#include "lib/net/server.h"

#define QUOTA_GROUP "quota.openshift.io"
#define QUOTA_PLURAL "clusterresourcequotas"
#define QUOTA_CRD QUOTA_PLURAL "." QUOTA_GROUP
#define QUOTA_COLLECTION "/apis/" QUOTA_GROUP "/v1/" QUOTA_PLURAL

#define STATUS_SUBJECT "status of ClusterResourceQuota %s"
#define WRITE_SUBJECT "writing ConfigMap " LEDGER_NAMESPACE "/%s"

struct quota {
    char *name;
    char *uid;
    char *ledger_name;
    int64_t generation;
    struct quota_spec spec; /* zeroed if it is invalid */
    char *problem;          /* why it is invalid, or NULL */
    uint64_t status_hash;   /* of the status as it is stored */

    /* The holder's. */
    struct map shares; /* the usage of each namespace that has any */
    struct usage total;
    json_t *stale_shares; /* the namespaces whose share must be worked out again */
    json_t *first_seen;   /* when each charge was, by its review */
    bool needs_new_count; /* its ledger was not yet fenced when the count began */
    bool needs_publishing;
    int64_t settled_ms;
    int64_t publish_after_ms;
    uint64_t reported_hash; /* of the last problem that was made an Event */
};

struct ledger {
    struct office *office;
    char *name;
    json_t *content; /* NULL if there is none, or it is of another format */
    int64_t version; /* 0 if there is none */
    json_t *draft;   /* what this round makes of it */
    bool draft_is_lost;
    int64_t rests_until_ms; /* after a write was refused; 0 once one succeeds */
    struct api_call call;
    int64_t owned_ms; /* when its quota was last seen to exist */
};

enum decision {
    DECISION_ALLOWED,
    DECISION_DENIED,
    DECISION_ERROR,
    DECISION_COUNT,
};

enum {
    LATENCY_BUCKETS = 8
};

struct office {
    struct hook *hook;
    struct hook_watch watches[6];
    struct mapping mapping;
    struct map quotas;  /* by name */
    struct map ledgers; /* by name */
    struct event *tick;
    int64_t busy_until_ms;

    struct server *server;
    char *certificate; /* the webhook's, which all replicas share */
    json_t *limited;   /* the resources that some quota limits, as keys */
    int64_t registration_version;
    int64_t registration_changed_ms;
    json_t *enforced; /* the resources whose rules are known to act, as keys */
    json_t *probed;   /* those that the probe under way is about */

    struct review *reviews; /* waiting for an answer, the oldest first */
    struct event *round;
    size_t writes_under_way;

    struct lease *lease;
    int64_t term; /* while counting: the term that every ledger was fenced with */
    struct map counters;
    struct api_call publishing;
    char *publishing_name;

    uint64_t decisions[DECISION_COUNT];
    uint64_t latency_buckets[LATENCY_BUCKETS];
    int64_t latency_sum_us;
};

/* An AdmissionReview that waits for the ledgers. */
struct review {
    struct server_exchange *exchange;
    char *uid;
    int64_t arrived_us;
    struct quota_request request;
    bool is_judged; /* in the round under way */
    enum quota_verdict verdict;
    struct buffer message;
    json_t *consulted; /* the names of the ledgers that the verdict rests on, as keys */
    json_t *charged;   /* and of those that it has charged in any round */
    struct review *prev;
    struct review *next;
};

/* hook.c: the tick is slow while nothing happens. This makes it quick for a while. */
void office_stir(struct office *office);

/* setup.c: the hook's run. */
void setup_run(struct hook *hook);

/* books.c: keeps the quotas, the mapping and the ledgers in step with the cluster. */
void books_open(struct office *office);
bool books_are_synced(const struct office *office);
struct ledger *books_ledger(struct office *office, const char *name);
void books_adopt_ledger(struct ledger *ledger, const json_t *config_map);
void books_forget_ledger(void *value);
void books_close(struct office *office);

/* webhook.c: serves AdmissionReviews. `webhook_answer` frees the review. */
void webhook_serve(const struct server_request *request, struct server_response *response,
                   void *office);
void webhook_answer(struct office *office, struct review *review, int status, const char *message);
void webhook_add_metrics(const struct hook *hook, struct buffer *text);

/* rounds.c: judges the waiting reviews in batches, and writes the ledgers. */
void rounds_run(evutil_socket_t fd, short what, void *context);
void rounds_wake(struct office *office);

/* holder.c: the Lease holder's counting and settling. */
void holder_tick(struct office *office);
void holder_note_change(struct office *office, struct quota *quota, const char *namespace);
void holder_forget_shares(struct quota *quota);
void holder_recount(struct office *office, struct quota *quota);
bool holder_wants_to_settle(const struct office *office, const struct quota *quota);
void holder_settle(struct office *office, struct quota *quota, struct ledger *ledger);
void holder_update_shares(const struct office *office, struct quota *quota);
enum counter_state holder_state_of(const struct office *office, const char *name);
void holder_stop(struct office *office);

/* publisher.c: the holder's status, Events and tidying, one request at a time. */
void publisher_run(struct office *office);
uint64_t publisher_hash_status(const json_t *status);

/* registration.c: the ValidatingWebhookConfiguration. Each of the two ends the hook's run. */
#define REGISTRATIONS "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
#define REGISTRATION_NAME "davit-cluster-quota"
#define PROBE_REPLY "davit's rules are in force"
void registration_ensure(struct hook *hook);
void registration_remove(struct hook *hook);
