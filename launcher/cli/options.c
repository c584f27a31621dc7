#include "launcher/cli/options.h"

#include "hooks/nodes/simulation.h"
#include "hooks/runner.h"
#include "launcher/cli/option_table.h"
#include "lib/base/log.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <popt.h>
#include <stdlib.h>
#include <string.h>

/* popt returns a row's index plus one. */
enum {
    HELP_CODE = 1000
};

struct parser {
    struct arena *arena;
    const struct command *command;
    struct poptOption *rows;
    poptContext context;
    struct options options;
    bool *given;          /* for each row: on the command line */
    struct texts *values; /* and what it has, from there or from its variable */
    bool wants_help;
};

static void parser_clear(struct parser *parser)
{
    poptFreeContext(parser->context);
}

static void describe_to_popt(struct parser *parser)
{
    struct poptOption *row = parser->rows;
    for (size_t i = 0; i < option_count; i++) {
        const struct option *option = &option_table[i];
        if (!(parser->command->takes & option->group))
            continue;
        *row++ = (struct poptOption){
            .longName = option->name,
            .shortName = option->letter,
            .argInfo = option->shape == SHAPE_SWITCH ? POPT_ARG_NONE : POPT_ARG_STRING,
            .val = (int)i + 1,
            .descrip = option->variable
                           ? arena_format(parser->arena, "%s ($%s)", option->help, option->variable)
                           : option->help,
            .argDescrip = option->placeholder,
        };
    }
    *row = (struct poptOption){"help", 'h', POPT_ARG_NONE, NULL, HELP_CODE, "show this help", NULL};
}

static bool parse_listen_address(struct arena *arena, const char *text, struct address *address)
{
    if (!address_parse(arena, text, address))
        return false;
    *address = address_to_bind(*address);
    return address->port != 0 && address_is_ip(address->host);
}

static bool parse_choice(struct arena *arena, const char *text, const char *choices,
                         unsigned *index)
{
    struct texts names = texts_split(arena, choices, "|");
    for (*index = 0; *index < names.count; ++*index)
        if (text_equal(names.items[*index], text))
            return true;
    return false;
}

/* Only a variable gives a switch a text. */
static bool parse_switch(const char *text, bool *is_on)
{
    *is_on = !text || text_equal(text, "1");
    return *is_on || text_equal(text, "0") || text_parse_bool(text, is_on);
}

static bool parse_span(const char *text, int64_t *span_ms)
{
    const int64_t day_ms = (int64_t)24 * 3600 * 1000;
    return text_parse_duration(text, span_ms) &&
           (*span_ms == 0 || (*span_ms >= 1000 && *span_ms <= day_ms));
}

static bool store(struct parser *parser, const struct option *option, const char *text,
                  struct error *err)
{
    void *member = (char *)&parser->options + option->offset;
    struct texts *values = &parser->values[option - option_table];
    *values = texts_of(parser->arena, text);
    if (option->shape == SHAPE_SWITCH) {
        if (!parse_switch(text, member))
            return error_set(err, "must be true or false");
        *values = (struct texts){0};
        if (*(bool *)member)
            texts_add(parser->arena, values, "");
    } else if (option->shape == SHAPE_CHOICE) {
        if (!parse_choice(parser->arena, text, option->placeholder, member))
            return error_set(err, "--%s must be one of %s", option->name, option->placeholder);
    } else if (option->shape == SHAPE_DURATION) {
        if (!parse_span(text, member))
            return error_set(err, "--%s must be from 1s to 24h, like 90s or 2m", option->name);
    } else if (option->shape == SHAPE_ADDRESS) {
        if (!parse_listen_address(parser->arena, text, member))
            return error_set(err, "--%s must be an IP address and a port, like 127.0.0.1:8080",
                             option->name);
    } else if (option->shape == SHAPE_NUMBER || option->shape == SHAPE_NODES ||
               option->shape == SHAPE_STATUS) {
        int lowest = option->shape == SHAPE_NODES ? 0 : 1;
        int highest = option->shape == SHAPE_NODES    ? MAX_NODES
                      : option->shape == SHAPE_STATUS ? UINT8_MAX
                                                      : UINT16_MAX;
        int64_t number = 0;
        if (!text_parse_integer(text, &number) || number < lowest || number > highest)
            return error_set(err, "--%s must be a number from %d to %d", option->name, lowest,
                             highest);
        *(int *)member = (int)number;
    } else if (option->shape == SHAPE_TEXT) {
        *(const char **)member = text;
    } else {
        struct texts items =
            texts_split(parser->arena, text, option->shape == SHAPE_LIST ? "" : ", ");
        FOR_EACH(item, &items)
            texts_add(parser->arena, member, *item);
        *values = *(struct texts *)member;
    }
    return true;
}

static bool refuse_option(struct parser *parser, int code, struct error *err)
{
    /* What follows "=" is left out: it may be a secret that was meant for something else. */
    const char *word = poptBadOption(parser->context, POPT_BADOPTION_NOALIAS);
    word = arena_slice(parser->arena, word, strcspn(word, "="));
    if (code != POPT_ERROR_BADOPT)
        return error_set(err, "%s: %s", word, poptStrerror(code));
    struct texts names = {0};
    for (const struct poptOption *row = parser->rows; row->longName; row++)
        texts_add(parser->arena, &names, arena_format(parser->arena, "--%s", row->longName));
    const char *otherwise =
        parser->command->takes & TAKES_CONFIG ? "; flags for kube-apiserver go after --" : "";
    return error_set(err, "%s: unknown option%s", word,
                     spelling_suggest(parser->arena, &names, word, otherwise));
}

static bool read_options(struct parser *parser, struct error *err)
{
    int code = 0;
    while ((code = poptGetNextOpt(parser->context)) > 0) {
        if (code == HELP_CODE) {
            parser->wants_help = true;
            return true;
        }
        const struct option *option = &option_table[code - 1];
        AUTO_FREE char *text = poptGetOptArg(parser->context);
        if (option->shape != SHAPE_SWITCH && !text_is_set(text))
            return error_set(err, "--%s is empty; it needs %s", option->name, option->placeholder);
        if (!store(parser, option, text ? arena_copy(parser->arena, text) : NULL, err))
            return false;
        parser->given[code - 1] = true;
    }
    return code == -1 || refuse_option(parser, code, err);
}

/* Of these two ways to name the server, the command line outranks a variable, and else a path
 * outranks a version. */
static bool read_variables(struct parser *parser, struct error *err)
{
    const char **path = &parser->options.run.plan.binaries.apiserver;
    const char **version = &parser->options.cluster.kubernetes;
    bool has_version = *version != NULL;
    if (has_version && *path)
        return error_set(err, "--kubernetes and --apiserver both choose the server; keep one");
    for (size_t i = 0; i < option_count; i++) {
        const char *text = option_table[i].variable ? getenv(option_table[i].variable) : NULL;
        if (text_is_set(text) && !parser->given[i] &&
            parser->command->takes & option_table[i].group &&
            !store(parser, &option_table[i], text, err))
            return error_prefix(err, "%s", option_table[i].variable);
    }
    if (*path && *version)
        *(has_version ? path : version) = NULL;
    return true;
}

static void list_cluster_options(struct parser *parser)
{
    for (size_t i = 0; i < option_count; i++) {
        const struct option *option = &option_table[i];
        const char *form = option->placeholder;
        bool takes_paths =
            text_equal(form, "FILE") || text_equal(form, "DIR") || text_equal(form, "PATH");
        if (option->group & TAKES_CLUSTER_SPEC)
            LIST_APPEND(parser->arena, &parser->options.cluster.options,
                        {option->name, parser->values[i], takes_paths, option->group});
    }
}

static bool check_hook_names(struct parser *parser, struct error *err)
{
    struct arena *arena = parser->arena;
    struct texts names = runner_hook_names(arena);
    const char *all = arena_format(arena, "; the hooks are %s", texts_join(arena, &names, ", "));
    FOR_EACH(name, &parser->options.run.hooks.skipped)
        if (!texts_has(&names, *name))
            return error_set(err, "--skip-hook %s: no such hook%s", *name,
                             spelling_suggest(arena, &names, *name, all));
    return true;
}

static bool check_usage(struct parser *parser, struct error *err)
{
    const struct command *command = parser->command;
    struct options *options = &parser->options;
    if (command->operand) {
        const char *operand = poptGetArg(parser->context);
        if (!text_is_set(operand) && *command->operand != '[')
            return error_set(err, "%s needs %s", command->name, command->operand);
        options->operand = operand ? arena_copy(parser->arena, operand) : NULL;
        operand = strchr(command->operand, ' ') ? poptGetArg(parser->context) : NULL;
        options->second_operand = operand ? arena_copy(parser->arena, operand) : NULL;
    }
    const char *extra = poptGetArg(parser->context);
    bool lacks_config =
        (command->takes & (TAKES_CONFIG | TAKES_CLUSTER | TAKES_NO_CONFIG)) == TAKES_CONFIG &&
        options->run.plan.configs.count == 0;
    if (command->takes & TAKES_COMMAND && options->command.count == 0)
        return error_set(err, "%s needs a command after --, as in `davit exec -- kubectl version`",
                         command->name);
    if (extra)
        return error_set(err, "%s: unexpected argument%s", extra,
                         lacks_config ? "; name the config with -c" : "");
    if (lacks_config)
        return error_set(err, "%s needs -c FILE; `davit init DIR` writes one", command->name);
    if (options->run.backups.is_off && options->run.backups.folder)
        return error_set(err, "--no-backups and --backup-dir contradict each other; keep one");
    if (options->output && !options_want_json(options) && !text_equal(options->output, "text"))
        return error_set(err, "--output must be text or json");
    return check_hook_names(parser, err);
}

static const struct poptOption *find_row(const struct parser *parser, const char *word)
{
    for (const struct poptOption *row = parser->rows; row->longName; row++) {
        const char *rest = text_after(text_after(word, "--"), row->longName);
        if (!rest && row->shortName && word[0] == '-' && word[1] == row->shortName)
            rest = word + 2;
        if (rest && (*rest == '\0' || *rest == '='))
            return row;
    }
    return NULL;
}

/* davit stands for the wrapper and for the server that it wraps, so the words of both are one list.
 */
static struct texts unwrap(struct arena *arena, int count, const char **words)
{
    struct texts joined = {0};
    bool is_wrapped = false;
    for (int i = 0; i < count; i++) {
        if (is_wrapped || !text_equal(words[i], "--")) {
            texts_add(arena, &joined, words[i]);
            continue;
        }
        is_wrapped = true;
        while (i + 1 < count && (text_equal(basename(words[i + 1]), "hyperkube") ||
                                 text_equal(basename(words[i + 1]), "kube-apiserver")))
            i++;
    }
    return joined;
}

/* Returns the words that are davit's own, and keeps the rest for kube-apiserver. */
static struct texts sort_words(struct parser *parser, int count, const char **words)
{
    struct arena *arena = parser->arena;
    struct texts own = {0};
    struct texts *flags = &parser->options.run.plan.apiserver_flags;
    bool takes_bare_flags = parser->command->takes & TAKES_BARE_FLAGS;
    int i = 0;
    for (; i < count &&
           !(parser->command->takes & (TAKES_CONFIG | TAKES_COMMAND) && text_equal(words[i], "--"));
         i++) {
        const char *word = words[i];
        const struct poptOption *row = find_row(parser, word);
        texts_add(arena, row || !takes_bare_flags ? &own : flags, word);
        if (takes_bare_flags && row && row->argInfo == POPT_ARG_STRING && !strchr(word, '=') &&
            i + 1 < count)
            texts_add(arena, &own, words[++i]);
    }
    /* No program's name starts with a dash, so such words are flags, up to another "--". */
    bool takes_command = parser->command->takes & TAKES_COMMAND;
    bool is_command = takes_command && i + 1 < count && words[i + 1][0] != '-';
    while (++i < count) {
        if (takes_command && !is_command && text_equal(words[i], "--"))
            is_command = true;
        else
            texts_add(arena, is_command ? &parser->options.command : flags, words[i]);
    }
    return own;
}

const char *options_synopsis(struct arena *arena, const struct command *command)
{
    const char *tail = command->operand ? command->operand : "";
    if (command->takes & TAKES_COMMAND)
        tail = command->takes & TAKES_CONFIG ? "[-- APISERVER_FLAGS] -- COMMAND" : "-- COMMAND";
    else if (command->takes & TAKES_TERMINATION)
        tail = "-- hyperkube kube-apiserver --openshift-config=FILE [FLAG...]";
    else if (command->takes & TAKES_CONFIG)
        tail = arena_format(arena, "%s [-- APISERVER_FLAGS]",
                            *tail || command->takes & TAKES_CLUSTER ? tail : "-c FILE");
    return arena_format(arena, "[OPTION...] %s", tail);
}

static void print_help(struct parser *parser)
{
    const struct command *command = parser->command;
    poptSetOtherOptionHelp(parser->context,
                           arena_format(parser->arena, "davit %s %s", command->name,
                                        options_synopsis(parser->arena, command)));
    poptPrintHelp(parser->context, stdout, 0);
    printf("\n%s", command->help);
}

int options_run_command(const struct command *command, int count, const char **words)
{
    AUTO_ARENA struct arena arena = {0};
    CLEANUP(parser_clear)
    struct parser parser = {.arena = &arena,
                            .command = command,
                            .rows = arena_alloc(&arena, (option_count + 2) * sizeof *parser.rows),
                            .given = arena_alloc(&arena, option_count * sizeof *parser.given),
                            .values = arena_alloc(&arena, option_count * sizeof *parser.values),
                            .options = option_defaults};
    describe_to_popt(&parser);
    struct texts all = command->takes & TAKES_TERMINATION
                           ? unwrap(&arena, count, words)
                           : (struct texts){words, count > 0 ? (size_t)count : 0};
    struct texts own = sort_words(&parser, (int)all.count, all.items);
    parser.context = memory_check(
        poptGetContext(NULL, (int)own.count, (const char **)texts_to_vector(&arena, &own),
                       parser.rows, POPT_CONTEXT_KEEP_FIRST | POPT_CONTEXT_NO_EXEC));

    struct error err;
    bool parsed = read_options(&parser, &err);
    if (!parsed && command->takes & TAKES_RUN && text_equal(getenv("DAVIT_LOG_FORMAT"), "json"))
        log_use_json();
    if (parser.wants_help) {
        print_help(&parser);
        return STATUS_SUCCESS;
    }
    parsed = parsed && read_variables(&parser, &err) && check_usage(&parser, &err);
    if (parser.options.log_format == LOG_JSON)
        log_use_json();
    if (!parsed) {
        log_error("%s (see `davit %s --help`)", err.text, command->name);
        return STATUS_USAGE;
    }
    list_cluster_options(&parser);
    return command->run(&arena, &parser.options);
}

bool options_want_json(const struct options *options)
{
    return text_equal(options->output, "json");
}

bool command_plan(struct arena *arena, const struct options *options, struct planning *planning)
{
    struct error err;
    bool planned = planning_run(arena, &options->run.plan, &options->run.folders, planning, &err);
    if (!planned)
        log_error("%s", err.text);
    return planned;
}

int command_fail(const struct error *err)
{
    log_error("%s", err->text);
    return STATUS_FAILURE;
}
