/* Brings signals, and the ends of child processes, to the loop. */
#pragma once

#include "lib/base/error.h"

#include <event2/event.h>
#include <sys/types.h>

struct signal_handlers {
    void (*on_signal)(int number, void *context); /* SIGHUP, SIGINT, SIGQUIT or SIGTERM */
    /* For every child, and as process 1 for orphans too. `status` is waitpid's. */
    void (*on_exit)(pid_t pid, int status, void *context);
    void (*on_done)(void *context); /* after all that came together, and once at the start */
    void *context;
};

struct signals;

/* A signal that comes from now on waits for the loop to run. */
bool signals_catch(struct event_base *loop, struct signal_handlers handlers,
                   struct signals **signals, struct error *err);

/* They stay blocked. Accepts NULL. */
void signals_free(struct signals *signals);
