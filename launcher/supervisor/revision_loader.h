/* Reads the config again for a reload. Asking the binaries can take seconds, so other processes do
 * that, and the loop goes on supervising and answering the webhook. */
#pragma once

#include "launcher/supervisor/revision.h"

struct revision_loader;

/* Borrows the settings. `on_done` gets a revision that has been inspected, which it may retain, or
 * else NULL and the reason. */
struct revision_loader *
revision_loader_new(struct event_base *loop, const struct run_settings *settings,
                    void (*on_done)(struct revision *revision, const char *failure, void *context),
                    void *context);
void revision_loader_free(struct revision_loader *loader);

/* It must not be busy. There is no callback if this fails. */
bool revision_loader_start(struct revision_loader *loader, struct error *err);
bool revision_loader_is_busy(const struct revision_loader *loader);
void revision_loader_cancel(struct revision_loader *loader);
