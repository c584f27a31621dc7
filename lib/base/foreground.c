#include "lib/base/foreground.h"

#include "lib/base/log.h"
#include "lib/base/process.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns only on failure, with the exit status for it. */
static int run_child(char *const *words, const sigset_t *mask, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return 126;
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(words[0], words);
    int failure = errno;
    log_error("%s: %s", words[0], strerror(failure));
    return failure == ENOENT ? 127 : 126;
}

/* As process 1, we also have orphans to collect. */
static bool has_reaped(pid_t pid, int *status)
{
    pid_t ended = 0;
    while ((ended = waitpid(-1, status, WNOHANG)) > 0 && ended != pid)
        continue;
    return ended == pid;
}

bool foreground_run(char *const *words, const sigset_t *mask, int *status, struct error *err)
{
    static const int numbers[] = {SIGALRM, SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    sigset_t set = process_block_signals(numbers, COUNT_OF(numbers));
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return error_system(err, "start %s", words[0]);
    if (pid == 0)
        _exit(run_child(words, mask, parent));
    while (!has_reaped(pid, status)) {
        siginfo_t info = {0};
        int number = sigwaitinfo(&set, &info);
        /* The terminal signals the whole group, the program included. But only a session's leader
         * is told of a hang-up. */
        bool is_ours_alone = info.si_code != SI_KERNEL || (number == SIGHUP && getsid(0) == parent);
        if (number > 0 && number != SIGCHLD && is_ours_alone)
            kill(pid, number);
    }
    return true;
}

int foreground_end_likewise(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0); /* our core would hide the program's */
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        raise(WTERMSIG(status));
    }
    return process_shell_status(status);
}
