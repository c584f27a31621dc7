/* Writes the man page, the shell completions and the table of fields from davit's own tables, so
 * that none can drift. It runs during the build, and is not installed. */
#include "flags/field.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/option_table.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

#define FOR_EACH_OPTION(option, command)                                                           \
    for (const struct option *(option) = option_table; (option) < option_table + option_count;     \
         (option)++)                                                                               \
        if ((command)->takes & (option)->group)

/* Prints the text with `escape` before each of the `special` characters. */
static void put_escaped(const char *text, const char *special, const char *escape)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? escape : "", *text);
}

static void put_roff(const char *macro, const char *text)
{
    printf("%s\\&", macro);
    put_escaped(text, "\\-`", "\\");
    putchar('\n');
}

static void describe_command(struct arena *arena, const struct command *command)
{
    put_roff(".SS ", arena_format(arena, "%s%s %s", command_is_listed(command) ? "davit " : "",
                                  command->name, options_synopsis(arena, command)));
    struct texts lines = texts_split(arena, command->help, "\n");
    FOR_EACH(line, &lines)
        put_roff(text_equal(*line, "Examples:") ? ".PP\n.nf\n" : "", *line);
    puts(".fi");
    FOR_EACH_OPTION(option, command) {
        const char *letter = option->letter ? arena_format(arena, "-%c, ", option->letter) : "";
        put_roff(".TP\n.B ", arena_format(arena, "%s--%s %s", letter, option->name,
                                          option->placeholder ? option->placeholder : ""));
        put_roff("", option->variable
                         ? arena_format(arena, "%s ($%s)", option->help, option->variable)
                         : option->help);
    }
}

static void write_manual(struct arena *arena)
{
    puts(".TH DAVIT 1 \"\" \"davit " DAVIT_VERSION "\"\n"
         ".SH NAME\ndavit \\- run a stock kube\\-apiserver from an OpenShift master config\n"
         ".SH SYNOPSIS\n.B davit\n.I COMMAND\n.RI [ OPTION ...]\n"
         ".SH DESCRIPTION\n"
         "davit turns a master config into flags, supervises kube\\-apiserver and an embedded "
         "etcd,\n"
         "and runs OpenShift's post\\-start hooks. It also makes throwaway clusters for tests.");
    for (enum command_group group = 0; group <= GROUP_ALIASES; group++) {
        if (group == GROUP_ALIASES)
            puts(".SH Stand in for a server\n"
                 "These are other names for \\fBrun\\fR, for existing units and pod specs. Give "
                 "one\n"
                 "as davit's command, or link davit under that name.");
        else
            put_roff(".SH ", command_group_titles[group]);
        for (size_t i = 0; i < command_count; i++)
            if (commands[i]->group == group)
                describe_command(arena, commands[i]);
    }
    puts(".SH EXIT STATUS\n0 for success, 1 for a failure, and 2 for wrong usage.\n"
         "\\fBexec\\fR passes on its command's, and \\fBrun \\-\\-restart never\\fR a child's.\n"
         "With \\fB\\-\\-config\\-exit\\-status\\fR, a start that can never work has that status.\n"
         ".SH SEE ALSO\nThe full manual is in /usr/share/doc/davit.");
}

/* The words that the option takes, with spaces between them; NULL if it takes any text. */
static const char *choices_of(struct arena *arena, const struct option *option)
{
    struct texts choices = texts_split(arena, option->placeholder, "|");
    return choices.count > 1 ? texts_join(arena, &choices, " ") : NULL;
}

static bool takes_running_cluster(const struct command *command)
{
    return text_equal(command->operand, "[NAME]") && !(command->takes & TAKES_CLUSTER);
}

#define LIST_CLUSTERS "$(davit ls 2>/dev/null | awk 'NR > 1 && $1 != \"-\" { print $1 }')"

static void write_bash(struct arena *arena)
{
    printf("_davit() {\n    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - "
           "1]} words=\n"
           "    ((COMP_CWORD == 1)) && words='");
    for (size_t i = 0; i < command_count; i++)
        if (command_is_listed(commands[i]))
            printf("%s ", commands[i]->name);
    puts("--help --version'\n    ((COMP_CWORD > 1)) && case \"${COMP_WORDS[1]} $before $word\" in");
    for (size_t i = 0; i < command_count; i++) {
        const struct command *command = commands[i];
        struct texts names = texts_of(arena, "--help");
        FOR_EACH_OPTION(option, command) {
            const char *choices = choices_of(arena, option);
            texts_add(arena, &names, arena_format(arena, "--%s", option->name));
            if (option->placeholder)
                printf("    '%s --%s '*) words='%s' ;;\n", command->name, option->name,
                       choices ? choices : "");
            if (option->placeholder && option->letter)
                printf("    '%s -%c '*) words='%s' ;;\n", command->name, option->letter,
                       choices ? choices : "");
        }
        printf("    '%s '*' -'*) words='%s' ;;\n", command->name, texts_join(arena, &names, " "));
        if (takes_running_cluster(command))
            printf("    '%s '*) words=%s ;;\n", command->name, LIST_CLUSTERS);
    }
    puts("    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\ncomplete "
         "-o default -F _davit davit");
}

static void put_zsh_option(struct arena *arena, const struct option *option)
{
    const char *choices = choices_of(arena, option);
    if (option->letter)
        printf(" \\\n        '*'{-%c,--%s}\"[", option->letter, option->name);
    else
        printf(" \\\n        \"*--%s[", option->name);
    put_escaped(option->help, "\"$`[]", "\\");
    putchar(']');
    if (option->placeholder)
        printf(":value:%s", choices ? arena_format(arena, "(%s)", choices) : "_files");
    putchar('"');
}

static void write_zsh(struct arena *arena)
{
    puts("#compdef davit\nif ((CURRENT == 2)); then\n    local -a names=(");
    for (size_t i = 0; i < command_count; i++) {
        if (!command_is_listed(commands[i]))
            continue;
        printf("        \"%s:", commands[i]->name);
        put_escaped(commands[i]->summary, "\"$`", "\\");
        puts("\"");
    }
    puts("    )\n    _describe command names\n    return\nfi\nshift words\n((CURRENT--))\ncase "
         "$words[1] in");
    for (size_t i = 0; i < command_count; i++) {
        printf("%s)\n    _arguments --help", commands[i]->name);
        FOR_EACH_OPTION(option, commands[i])
            put_zsh_option(arena, option);
        printf(" \\\n        %s\n    ;;\n", takes_running_cluster(commands[i])
                                                ? "\":cluster:(" LIST_CLUSTERS ")\""
                                                : "'*:file:_files'");
    }
    puts("esac");
}

static void put_field(const struct field *field)
{
    static const char *const formats[][2] = {
        [AS_FLAG] = {"`--", "`"},
        [AS_AUDIT_FLAG] = {"`--", "`, if audit is enabled"},
        [AS_CODED] = {"", ""},
        [AS_GUARD_SETTING] = {"a setting of the [guard](guards.md) ", ", or else `ignored`"},
        [AS_CONTROLLERS] = {"with [`--controllers`](controllers.md), ", "; or else `ignored`"},
        [AS_SCHEDULER] = {"with [`--scheduler`](controllers.md), ", "; or else `ignored`"},
        [AS_IGNORED] = {"`ignored`: ", ""},
        [AS_DROPPED] = {"`dropped`: ", ""},
        [AS_UNENFORCED] = {"`unenforced`: ", ""},
    };
    for (enum config_kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind == KIND_KUBE && text_equal(field->paths[kind], field->paths[KIND_MASTER]))
            fputs("| the same ", stdout);
        else if (field->paths[kind])
            printf("| `%s` ", field->paths[kind]);
        else
            fputs("| ", stdout);
    }
    printf("| %s%s%s |\n", formats[field->use][0], field->detail, formats[field->use][1]);
}

static void write_fields(void)
{
    puts("# Config fields\n\n"
         "<!-- Generated from flags/field.c; see CONTRIBUTING.md. -->\n\n"
         "Every field that davit knows. The [config reference](config.md) has the rules around "
         "them,\n"
         "and the meaning of each [fate](config.md#fates).");
    for (int is_lost = 0; is_lost < 2; is_lost++) {
        printf("\n## %s\n\n| MasterConfig | KubeAPIServerConfig | Result |\n|---|---|---|\n",
               is_lost ? "Never applied" : "Applied, or judged by their value");
        for (size_t row = 0; row < field_count; row++)
            if ((fields[row].use >= AS_IGNORED) == is_lost)
                put_field(&fields[row]);
    }
}

int main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    if (argc != 3 || !freopen(argv[2], "w", stdout)) {
        fputs("usage: describe man|fields|bash|zsh FILE\n", stderr);
        return STATUS_USAGE;
    }
    if (text_equal(argv[1], "man"))
        write_manual(&arena);
    else if (text_equal(argv[1], "fields"))
        write_fields();
    else if (text_equal(argv[1], "bash"))
        write_bash(&arena);
    else
        write_zsh(&arena);
    return fflush(stdout) == 0 ? STATUS_SUCCESS : STATUS_FAILURE;
}
