#include "launcher/envtest/etcd.h"

#include "launcher/envtest/parent.h"
#include "launcher/test_cluster/cluster_defaults.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *find_flag(const struct texts *words, const char *prefix)
{
    const char *value = NULL;
    FOR_EACH(word, words)
        value = text_after(*word, prefix) ? text_after(*word, prefix) : value;
    return value;
}

bool envtest_etcd_run(const struct texts *words, int *status, struct error *err)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    AUTO_ARENA struct arena arena = {0};
    pid_t parent = getppid();
    if (!find_flag(words, "--heartbeat-interval") && !find_flag(words, "--election-timeout"))
        cluster_defaults_shorten_election();
    struct texts hidden = texts_of(&arena, "ETCD_VERSION="); /* CI jobs set it, and etcd obeys */
    struct command_line command = {.program = words->items[0],
                                   .environment = process_environment(&arena, &hidden)};
    for (size_t i = 1; i < words->count; i++)
        texts_add(&arena, &command.arguments, words->items[i]);

    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    struct process etcd;
    if (!process_start(&command, STDOUT_FILENO, STDERR_FILENO, &etcd, err))
        return false;
    while (waitpid(etcd.pid, status, WNOHANG) == 0) {
        int number = sigtimedwait(&set, NULL, &(struct timespec){0, PARENT_POLL_MS * 1000000L});
        if (getppid() != parent)
            kill(-etcd.pid, SIGKILL);
        else if (number > 0 && number != SIGCHLD)
            kill(-etcd.pid, number);
    }
    process_forget(&etcd);
    if (getppid() != parent)
        parent_tidy_after(find_flag(words, "--data-dir="));
    return true;
}
