/* Waits for an etcd that is not davit's child. kube-apiserver itself would give up after 20 s. */
#pragma once

#include "launcher/supervisor/lifecycle.h"

struct storage_wait;

/* `on_up` also comes for one that answers wrongly, as kube-apiserver will say what is wrong. */
struct storage_wait *storage_wait_new(struct event_base *loop, struct http_client *http,
                                      void (*on_up)(void *context), void *context);

/* Accepts NULL. */
void storage_wait_free(struct storage_wait *wait);

void storage_wait_start(struct storage_wait *wait, const struct plan *plan);

/* Stops asking, if it was, and takes the stage to be this. */
void storage_wait_end(struct storage_wait *wait, enum storage_stage stage);

enum storage_stage storage_wait_stage(const struct storage_wait *wait);

/* What the last attempt ran into. */
const char *storage_wait_problem(const struct storage_wait *wait);

/* The version of the etcd that last answered, or "". The text stays current for the wait's life. */
const char *storage_wait_version(const struct storage_wait *wait);
