/* Decides on a kubelet's CertificateSigningRequest. It does no I/O. */
#pragma once

#include "hooks/approver/node_record.h"

enum approval_verdict {
    APPROVAL_LEAVE, /* it is from nobody that davit has added, so an administrator may decide */
    APPROVAL_GRANT,
    APPROVAL_DENY,
};

struct approval {
    enum approval_verdict verdict;
    const char *message;
};

/* Whether it is for one of the two signers of kubelets. */
bool approval_concerns(const json_t *csr);

/* The node whose record the other functions need, or NULL if they need none. */
const char *approval_find_node(struct arena *arena, const json_t *csr);

/* `record` is NULL if there is none. */
struct approval approval_judge(struct arena *arena, const json_t *csr,
                               const struct node_record *record);

/* Why a request that is otherwise granted must wait, or NULL. `signer` is the fingerprint of the
 * one that would sign it. */
const char *approval_find_delay(const json_t *csr, const struct node_record *record,
                                const char *signer);

/* Puts the request's certificate in the record if it is news, and says whether it was. */
bool approval_note_issued(struct arena *arena, const json_t *csr, struct node_record *record);
