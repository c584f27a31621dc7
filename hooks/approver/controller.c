/* Approves the certificates of the nodes that `davit node add` has added, and notes in each node's
 * record what kube-controller-manager then signs. */
#include "flags/controllers.h"
#include "hooks/approver/approval.h"
#include "hooks/approver/approver_roles.yaml.h"
#include "hooks/common/informer.h"
#include "hooks/common/installer.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "patches/roles.h"

#define REQUESTS "/apis/certificates.k8s.io/v1/certificatesigningrequests"

enum {
    QUIET_REPEATS = 10
};

struct controller {
    struct installer *bindings;
    struct informer *requests;
    struct queue *queue;
};

static const char *signer_of(const struct task *task)
{
    return task->hook->context->inputs.plan->node_signer;
}

static bool decide(struct task *task, const char *subject, const json_t *csr,
                   struct approval approval)
{
    if (approval.verdict == APPROVAL_LEAVE)
        return ensure_needless(task, subject);
    bool is_granted = approval.verdict == APPROVAL_GRANT;
    json_auto_t *decided = json_deep_copy(csr);
    json_object_set_new(json_open_object(decided, "status"), "conditions",
                        json_pack("[{s:s, s:s, s:s, s:s}]", "type",
                                  is_granted ? "Approved" : "Denied", "status", "True", "reason",
                                  "DavitNodeApprover", "message", approval.message));
    const char *path =
        arena_format(&task->arena, REQUESTS "/%s/approval", api_escape(&task->arena, task->key));
    const struct api_reply *reply = ensure_write(
        task, subject, (struct api_request){.method = "PUT", .path = path, .body = decided});
    if (reply && !reply->failure && !is_granted)
        log_warning("denied %s: %s", subject, approval.message);
    return reply != NULL;
}

static bool note_issued(struct task *task, const json_t *csr, struct node_record *record,
                        const json_t *stored)
{
    if (!stored || !approval_note_issued(&task->arena, csr, record))
        return true;
    json_auto_t *wanted = node_record_write(record, stored);
    return ensure_object(
        task, &(struct ensure){
                  .subject = arena_format(&task->arena, "the record of node %s", record->name),
                  .collection = NODE_RECORDS,
                  .name = json_text_at(stored, "metadata.name"),
                  .want = want_given,
                  .context = wanted,
                  .known = stored});
}

/* The record is read afresh, because a denial is final and a token may be only a moment old. */
static bool review(struct task *task)
{
    struct arena *arena = &task->arena;
    const char *subject = arena_format(arena, "CertificateSigningRequest %s", task->key);
    const json_t *csr = NULL;
    const json_t *stored = NULL;
    struct node_record record = {0};
    struct error err;
    task->subject = subject;
    if (!task_read(task, arena_format(arena, REQUESTS "/%s", api_escape(arena, task->key)), &csr))
        return false;
    bool is_decided = json_array_size(json_at(csr, "status.conditions")) > 0;
    if (!csr || (is_decided && !*json_text_at(csr, "status.certificate")))
        return ensure_needless(task, subject);
    const char *name = approval_find_node(arena, csr);
    if (name &&
        !task_read(task, arena_format(arena, NODE_RECORDS "/" NODE_RECORD_PREFIX "%s", name),
                   &stored))
        return false;
    if (stored && !node_record_read(arena, stored, &record, &err))
        return ensure_refused(task, subject, err.text);
    if (is_decided)
        return note_issued(task, csr, &record, stored) && ensure_needless(task, subject);
    struct approval approval = approval_judge(arena, csr, stored ? &record : NULL);
    const char *delay = approval.verdict == APPROVAL_GRANT
                            ? approval_find_delay(csr, &record, signer_of(task))
                            : NULL;
    /* A kubelet may use its first certificate before that is in the record. */
    if (delay && !task->is_retry && task->repeats < QUIET_REPEATS)
        return task_repeat(task, delay);
    return delay ? ensure_refused(task, subject, delay) : decide(task, subject, csr, approval);
}

static void on_request(const char *name, json_t *kept, void *context)
{
    (void)kept;
    const struct controller *controller = context;
    queue_add(controller->queue, name, 0);
}

static json_t *want_answered(const json_t *probe, void *run)
{
    json_t *answered = json_deep_copy(probe);
    if (answered)
        json_object_set_new(answered, "data", json_pack("{s:s?}", "signer", signer_of(run)));
    return answered;
}

static bool reconcile(struct task *run)
{
    const struct controller *controller = run->context;
    return installer_await(run, controller->bindings) &&
           informer_await(run, controller->requests) &&
           ensure_object(run, &(struct ensure){.subject = "the probe of `davit node add`",
                                               .collection = NODE_RECORDS,
                                               .name = NODE_PROBE,
                                               .want = want_answered,
                                               .context = run,
                                               .is_optional = true});
}

static void start(struct hook *hook)
{
    static const struct installer_type bindings = {
        .want = roles_merge, .check = roles_check, .must_create = true};
    static const struct queue_type reviews = {.reconcile = review, .parallel = 4};
    static const struct collection requests = {
        .watch = {.path = REQUESTS, .filter = approval_concerns},
        .fields = {"metadata.resourceVersion"}};
    struct controller *controller = hook->state;
    controller->bindings = installer_new(hook, &bindings);
    installer_add(controller->bindings, hook_own_json(hook, embedded_parse(approver_roles_yaml)));
    controller->queue = hook_background_queue(hook, &reviews, controller);
    controller->requests = informer_start(
        hook, &requests, (struct subscriber){.on_change = on_request, .context = controller});
    informer_wake_on_change(hook, NODE_RECORDS, NODE_PROBE);
}

const struct hook_type approver_hook = {
    .name = "davit-node-approver",
    .after = AFTER_READY,
    .is_wanted = controllers_sign_for_workers,
    .state_size = sizeof(struct controller),
    .start = start,
    .reconcile = reconcile,
};
