#include "lib/base/process.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that the child needs between fork and exec. */
struct spawn {
    const char *name;
    void (*job)(const void *context); /* if set, there is no exec */
    const void *context;
    const char *file;
    const char *folder;
    char **argv;
    char **envp;
    int streams[3];
    int lifeline[2];
    bool may_hang;
    pid_t parent;
};

struct texts process_environment(struct arena *arena, const struct texts *prefixes)
{
    struct texts systemds = texts_split(
        arena,
        "NOTIFY_SOCKET= WATCHDOG_PID= WATCHDOG_USEC= LISTEN_PID= LISTEN_FDS= LISTEN_FDNAMES=", " ");
    struct texts kept = {0};
    for (char **entry = environ; *entry; entry++)
        if (!texts_has_prefix_of(&systemds, *entry) &&
            !(prefixes && texts_has_prefix_of(prefixes, *entry)))
            texts_add(arena, &kept, *entry);
    return kept;
}

static bool arm(int end)
{
    return fcntl(end, F_SETOWN, -getpid()) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0;
}

/* PR_SET_PDEATHSIG is lost at the exec of a binary with file capabilities, which is how
 * kube-apiserver gets port 443, and does not reach the children of a wrapper script. So there is
 * also a pipe, each end of which signals the whole group with SIGKILL when the other closes. The
 * parent holds both, since a wrapper may be dead before the parent's last thread is. */
static bool bind_to_parent(const struct spawn *spawn)
{
    return setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && arm(spawn->lifeline[0]) &&
           arm(spawn->lifeline[1]) && getppid() == spawn->parent;
}

/* Returns only on failure, with errno set. */
static void run_child(const struct spawn *spawn)
{
    if (!bind_to_parent(spawn) || (spawn->folder && chdir(spawn->folder) != 0))
        return;
    for (int fd = 0; fd < 3; fd++)
        if (spawn->streams[fd] != fd && dup2(spawn->streams[fd], fd) < 0)
            return;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    /* Outside the terminal's foreground group, a write could otherwise stop the child. */
    signal(SIGTTOU, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (spawn->job) {
        closefrom(STDERR_FILENO + 1);
        spawn->job(spawn->context);
        _exit(0);
    }
    execve(spawn->file, spawn->argv, spawn->envp);
}

/* Returns the child's id once it has exec'd, or -1 with errno set. */
static pid_t fork_and_exec(const struct spawn *spawn)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    AUTO_CLOSE int reader = report[0];
    pid_t pid = fork();
    if (pid == 0) {
        run_child(spawn);
        int failure = errno;
        (void)file_write_all(report[1], &failure, sizeof failure);
        _exit(127);
    }
    file_close(&report[1]);
    int failure = 0;
    if (pid < 0 || TEMP_FAILURE_RETRY(read(reader, &failure, sizeof failure)) <= 0)
        return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    errno = failure;
    return -1;
}

static pid_t fork_without_waiting(const struct spawn *spawn)
{
    pid_t pid = fork();
    if (pid == 0) {
        run_child(spawn);
        const char *reason = strerrordesc_np(errno);
        (void)file_write_all(spawn->streams[STDERR_FILENO], reason, strlen(reason));
        _exit(127);
    }
    if (pid > 0)
        setpgid(pid, pid); /* so that the group can be signalled at once */
    return pid;
}

static bool start(struct spawn spawn, struct process *process, struct error *err)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || pipe2(spawn.lifeline, O_CLOEXEC) != 0)
        return error_system(err, "start %s", spawn.name);
    spawn.streams[STDIN_FILENO] = nothing;
    spawn.parent = getpid();
    pid_t pid = spawn.may_hang ? fork_without_waiting(&spawn) : fork_and_exec(&spawn);
    if (pid < 0) {
        file_close(&spawn.lifeline[0]);
        file_close(&spawn.lifeline[1]);
        return error_system(err, "start %s", spawn.name);
    }
    *process = (struct process){.pid = pid, .lifeline = {spawn.lifeline[0], spawn.lifeline[1]}};
    return true;
}

bool process_start(const struct command_line *command, int output_fd, int error_fd,
                   struct process *process, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts words = {0};
    texts_add(&arena, &words, command->program);
    FOR_EACH(argument, &command->arguments)
        texts_add(&arena, &words, *argument);
    struct spawn spawn = {
        .name = command->program,
        .file = command->file ? command->file : command->program,
        .folder = command->folder,
        .argv = texts_to_vector(&arena, &words),
        .envp = texts_to_vector(&arena, &command->environment),
        .streams = {-1, output_fd, error_fd},
        .may_hang = command->may_hang,
    };
    return start(spawn, process, err);
}

bool process_fork(void (*job)(const void *context), const void *context, int output_fd,
                  struct process *process, struct error *err)
{
    struct spawn spawn = {.name = "a process",
                          .job = job,
                          .context = context,
                          .streams = {-1, output_fd, STDERR_FILENO}};
    return start(spawn, process, err);
}

void process_forget(struct process *process)
{
    if (process->pid > 0) {
        file_close(&process->lifeline[0]);
        file_close(&process->lifeline[1]);
    }
    process->pid = 0;
}

/* False if the end has not come by the deadline, or within the size limit. */
static bool read_to_end(int fd, int64_t deadline_ms, struct buffer *output)
{
    char chunk[16384];
    while (output->length <= FILE_MAX_BYTES) {
        int64_t left_ms = deadline_ms - clock_now_ms();
        struct pollfd readable = {.fd = fd, .events = POLLIN};
        if (left_ms <= 0 || TEMP_FAILURE_RETRY(poll(&readable, 1, (int)left_ms)) <= 0)
            return false;
        ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (length <= 0)
            return length == 0;
        buffer_add(output, chunk, (size_t)length);
    }
    return false;
}

/* A process closes its output a moment before it can be reaped, or, if it likes, long before. */
static bool wait_until(pid_t pid, int64_t deadline_ms, int *status)
{
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (clock_now_ms() > deadline_ms)
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}

bool process_capture(const struct command_line *command, int timeout_ms, struct buffer *output,
                     int *status, struct error *err)
{
    return process_capture_output(command, timeout_ms, -1, output, status, err);
}

bool process_capture_output(const struct command_line *command, int timeout_ms, int error_fd,
                            struct buffer *output, int *status, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(err, "start %s", command->program);
    AUTO_CLOSE int reader = ends[0];
    struct process process;
    bool started =
        process_start(command, ends[1], error_fd < 0 ? ends[1] : error_fd, &process, err);
    file_close(&ends[1]);
    if (!started)
        return false;

    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    bool finished =
        read_to_end(reader, deadline_ms, output) && wait_until(process.pid, deadline_ms, status);
    if (!finished) {
        kill(-process.pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(process.pid, NULL, 0));
    }
    process_forget(&process);
    if (finished)
        return true;
    if (output->length > FILE_MAX_BYTES)
        return error_set(err, "%s printed more than %d MiB", command->program,
                         FILE_MAX_BYTES >> 20);
    error_write(err, "%s did not finish within %d s", command->program, timeout_ms / 1000);
    err->is_timeout = true;
    return false;
}

sigset_t process_block_signals(const int *numbers, size_t count)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < count; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

char *process_describe_end(int status)
{
    if (!WIFSIGNALED(status))
        return memory_format("exited with status %d", WEXITSTATUS(status));
    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? memory_format("was killed by SIG%s", name)
                : memory_format("was killed by signal %d", WTERMSIG(status));
}

int process_shell_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
