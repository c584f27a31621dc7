/* Starting other programs so that they cannot outlive this one. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <signal.h>
#include <sys/types.h>

struct command_line {
    const char *program;
    struct texts arguments;   /* without the program's name */
    struct texts environment; /* the whole of it, as NAME=value */
    const char *file;         /* to execute in the program's name, or NULL */
    const char *folder;       /* to work in, or NULL for this process's */
    /* The exec reads the binary, so on a loop it must not be waited for. A child that fails there
     * says why on its standard error, and exits with status 127. */
    bool may_hang;
};

struct process {
    pid_t pid;       /* also its process group; 0 when there is no process */
    int lifeline[2]; /* when either end closes, the kernel kills the group */
};

/* The environment for a child: this process's, without what systemd meant for this process alone,
 * and without the entries that start with one of `prefixes`, which may be NULL. */
struct texts process_environment(struct arena *arena, const struct texts *prefixes);

/* Starts the program in a process group of its own, with default signal handling. The caller keeps
 * the two descriptors. */
bool process_start(const struct command_line *command, int output_fd, int error_fd,
                   struct process *process, struct error *err);

/* The same for a copy of this process, which runs `job` with no file open but the standard streams,
 * and exits. `job` must not log. */
bool process_fork(void (*job)(const void *context), const void *context, int output_fd,
                  struct process *process, struct error *err);

/* Call after reaping the process. Kills whatever is left of its group. */
void process_forget(struct process *process);

/* Runs a program to its end, and appends all that it prints. Blocks. `status` is waitpid's. */
bool process_capture(const struct command_line *command, int timeout_ms, struct buffer *output,
                     int *status, struct error *err);

/* The same, but what it writes to standard error goes to `error_fd`. */
bool process_capture_output(const struct command_line *command, int timeout_ms, int error_fd,
                            struct buffer *output, int *status, struct error *err);

/* Blocks these signals, and returns their set. */
sigset_t process_block_signals(const int *numbers, size_t count);

/* "exited with status 1" or "was killed by SIGKILL". The caller frees it. */
char *process_describe_end(int status);

/* What a shell makes of waitpid's status: the exit status, or 128 plus the signal's number. */
int process_shell_status(int status);
