#include "launcher/cli/commands.h"
#include "lib/base/log.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static void print_overview(FILE *stream)
{
    fputs("davit runs a stock kube-apiserver from an OpenShift master config.\n\n"
          "Usage: davit COMMAND [OPTION...]\n"
          "       davit COMMAND --help\n"
          "       davit --version\n",
          stream);
    for (enum command_group group = 0; group < GROUP_ALIASES; group++) {
        fprintf(stream, "\n%s:\n", command_group_titles[group]);
        for (size_t i = 0; i < command_count; i++)
            if (commands[i]->group == group)
                fprintf(stream, "  %-19s  %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nExamples:\n"
          "  davit exec --strict -- kubectl get namespaces\n"
          "  davit init demo\n"
          "  davit run -c demo/master-config.yaml\n"
          "  kubectl --kubeconfig demo/admin.kubeconfig get namespaces\n",
          stream);
}

static int run_named(const char *name, int count, const char **words)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts names = {0};
    for (size_t i = 0; i < command_count; i++) {
        if (text_equal(commands[i]->name, name))
            return options_run_command(commands[i], count, words);
        if (commands[i]->group != GROUP_INTERNAL)
            texts_add(&arena, &names, commands[i]->name);
    }
    log_error("%.*s: no such command%s (see `davit --help`)", (int)strcspn(name, "="), name,
              spelling_suggest(&arena, &names, name, ""));
    return STATUS_USAGE;
}

/* The names that davit answers to when it is linked under them. */
static bool is_server_name(const char *name)
{
    for (size_t i = 0; i < command_count; i++)
        if (commands[i]->group == GROUP_ALIASES && text_equal(commands[i]->name, name))
            return true;
    return false;
}

static int dispatch(const char *program, int count, const char **words)
{
    bool names_server = count == 2 && is_server_name(words[0]);
    if (count > 0 &&
        (text_equal(words[names_server], "--version") || text_equal(words[0], "version"))) {
        puts("davit " DAVIT_VERSION);
        return STATUS_SUCCESS;
    }
    if (program && is_server_name(basename(program)))
        return run_named(basename(program), count, words);
    if (count <= 0) {
        print_overview(stderr);
        return STATUS_USAGE;
    }

    if (text_equal(words[0], "help") && count > 1)
        return run_named(words[1], 1, (const char *[]){"--help", NULL});
    if (text_equal(words[0], "--help") || text_equal(words[0], "-h") ||
        text_equal(words[0], "help")) {
        print_overview(stdout);
        return STATUS_SUCCESS;
    }
    return run_named(words[0], count - 1, words + 1);
}

/* Or a file that we open would take a closed stream's number, and be written to as the log. */
static bool open_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (!open_standard_streams())
        return STATUS_FAILURE;
    memory_setup();
    /* If this was inherited as "ignore", no child's exit status could be read. */
    signal(SIGCHLD, SIG_DFL);
    int status = dispatch(argv[0], argc - 1, (const char **)argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("write standard output: %s", strerror(errno));
        return STATUS_FAILURE;
    }
    return status;
}
