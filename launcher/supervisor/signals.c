#include "launcher/supervisor/signals.h"

#include "lib/base/file.h"
#include "lib/base/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct signals {
    struct signal_handlers handlers;
    int fd;
    struct event *reader;
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    const struct signal_handlers *handlers = &((struct signals *)context)->handlers;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD)
            handlers->on_signal((int)info.ssi_signo, handlers->context);
    /* After the signals, so that when systemd signals everyone, a child's end is no failure.
     * A worker's thread reaps the programs that it runs. */
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;)
        handlers->on_exit(pid, status, handlers->context);
    handlers->on_done(handlers->context);
}

bool signals_catch(struct event_base *loop, struct signal_handlers handlers,
                   struct signals **signals, struct error *err)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set = process_block_signals(numbers, COUNT_OF(numbers));
    signal(SIGPIPE, SIG_IGN);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        return error_system(err, "catch signals");

    struct signals *made = *signals = memory_alloc(sizeof *made);
    *made = (struct signals){
        handlers, fd, memory_check(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, made))};
    event_add(made->reader, NULL);
    event_active(made->reader, EV_READ, 0);
    return true;
}

void signals_free(struct signals *signals)
{
    if (!signals)
        return;
    event_free(signals->reader);
    file_close(&signals->fd);
    free(signals);
}
