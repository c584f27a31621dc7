/* The steps of a task that write. They deal with lost races, refusals and failures. */
#pragma once

#include "hooks/common/hook.h"

/* Returns the object as it should be, as a new reference, or NULL if it should not exist. `stored`
 * is NULL if it does not. To leave it as it is, return something equal. */
typedef json_t *want_function(const json_t *stored, void *context);

/* For a task that has decided already: the context is the wanted object, or NULL. */
json_t *want_given(const json_t *stored, void *object);

struct ensure {
    /* What messages call it. Like every subject, it must last as long as the task. */
    const char *subject;
    const char *collection;
    const char *name;
    want_function *want; /* called once in a task */
    void *context;
    const json_t *known; /* saves the read: the stored object, or JSON's null if there is none */
    bool is_optional;    /* a refusal is dealt with by `ensure_refused`, and is no failure */
    bool is_logged;

    /* Once the step is done. */
    const json_t *result; /* as it is stored now, or NULL; and NULL after a refusal */
    bool is_refused;
};

/* Creates, updates or deletes the object. Each write holds only for the version that `want` saw, so
 * any number of replicas may do this at once. What it creates is marked with davit's version. */
bool ensure_object(struct task *task, struct ensure *spec);

/* Only the step's read, for a task that must look at the stored object first. */
bool ensure_read(struct task *task, const struct ensure *spec, const json_t **stored);

/* Sends a write that needs no second try if its object exists already, has changed or is gone. It
 * is optional, as above. Returns the reply, or NULL if the task cannot go on. */
const struct api_reply *ensure_write(struct task *task, const char *subject,
                                     struct api_request request);

/* What that does with the reply, for a write that the task has sent by itself. */
bool ensure_settle(struct task *task, const struct api_reply *reply);

/* `ensure_write` as a task's last step, so that its function is not run again. Returns false. */
bool ensure_last_write(struct task *task, const char *subject, struct api_request request);

/* Such a last write of these fields of the status, which holds only for the stored version. */
bool ensure_status(struct task *task, const char *subject, const char *path, const json_t *stored,
                   json_t *status);

/* A step that finds out whether a new rule of admission acts. It is done once a dry run of this
 * create is denied with these words, and until then has the task repeated. */
bool ensure_denied(struct task *task, const char *step, const char *path, const json_t *object,
                   const char *words);

/* Gives the object a notice, and has the task tried again in a few seconds. Returns true. */
bool ensure_refused(struct task *task, const char *subject, const char *problem);

/* Withdraws that notice, when there is nothing to write any more. Returns true. */
bool ensure_needless(struct task *task, const char *subject);
