#include "launcher/cli/commands.h"
#include "launcher/prepare/report.h"
#include "launcher/state/state_folder.h"
#include "lib/base/columns.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <stdio.h>

static const char *number_at(struct arena *arena, const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return number ? arena_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(number)) : "-";
}

static const char *state_of(const json_t *part)
{
    return json_is_true(json_at(part, "ready")) ? "ready" : json_text_at(part, "problem");
}

static void print_children(struct arena *arena, const json_t *children)
{
    struct columns table = {.arena = arena, .width = 5};
    size_t index = 0;
    json_t *child = NULL;
    columns_add(&table, (const char *[]){"CHILD", "PID", "RESTARTS", "STATE", "LAST FAILURE"});
    json_array_foreach(children, index, child)
        columns_add(&table,
                    (const char *[]){json_text_at(child, "name"), number_at(arena, child, "pid"),
                                     number_at(arena, child, "restarts"), state_of(child),
                                     json_text_at(child, "lastFailure")});
    printf("\n%s", columns_format(&table));
}

static void print_hooks(struct arena *arena, const json_t *hooks, json_t *off)
{
    struct columns table = {.arena = arena, .width = 2};
    size_t index = 0;
    json_t *hook = NULL;
    columns_add(&table, (const char *[]){"HOOK", "STATE"});
    json_array_foreach(hooks, index, hook) {
        const char *subject = NULL;
        json_t *problem = NULL;
        if (json_is_true(json_at(hook, "off")) && json_is_true(json_at(hook, "ready")))
            continue;
        columns_add(&table, (const char *[]){json_text_at(hook, "name"), state_of(hook)});
        json_object_foreach(json_at(hook, "warnings"), subject, problem)
            columns_add(&table, (const char *[]){"", arena_format(arena, "warning: %s: %s", subject,
                                                                  json_string_value(problem))});
    }
    const char *name = NULL;
    json_t *why = NULL;
    json_object_foreach(off, name, why)
        columns_add(&table,
                    (const char *[]){name, arena_format(arena, "off: %s", json_string_value(why))});
    printf("\n%s", columns_format(&table));
}

static void print_certificates(struct arena *arena, const json_t *certificates)
{
    struct columns table = {.arena = arena, .width = 2};
    size_t index = 0;
    json_t *entry = NULL;
    columns_add(&table, (const char *[]){"EXPIRES", "CERTIFICATE"});
    json_array_foreach(certificates, index, entry)
        columns_add(
            &table,
            (const char *[]){
                json_text_at(entry, "expires"),
                arena_format(arena, "%s%s", json_text_at(entry, "path"),
                             json_is_true(json_at(entry, "expiresSoon")) ? " (renew it)" : "")});
    printf("\n%s", columns_format(&table));
}

static const char *size_at(struct arena *arena, const json_t *object, const char *key)
{
    return text_size(arena, json_integer_value(json_object_get(object, key)));
}

static void print_storage(struct arena *arena, const json_t *storage)
{
    if (!json_is_object(storage))
        return;
    printf("etcd %s: %s, of which %s is in use", json_text_at(storage, "version"),
           size_at(arena, storage, "sizeBytes"), size_at(arena, storage, "inUseBytes"));
    if (json_at(storage, "quotaBytes"))
        printf("; its quota is %s", size_at(arena, storage, "quotaBytes"));
    puts("");
    if (json_at(storage, "warning"))
        printf("  warning: %s\n", json_text_at(storage, "warning"));
}

static void print_backup(const json_t *backup)
{
    if (!json_is_object(backup))
        return;
    if (json_at(backup, "file"))
        printf("last backup: %s at %s\n", json_text_at(backup, "file"),
               json_text_at(backup, "lastSuccess"));
    else
        puts("last backup: none");
    if (json_at(backup, "failure"))
        printf("  warning: the last attempt failed: %s\n", json_text_at(backup, "failure"));
}

static void print_text(struct arena *arena, const json_t *status)
{
    const json_t *reload = json_at(status, "lastReload");
    const char *reason = json_text_at(reload, "reason");
    printf("%s: kube-apiserver %s at %s, under davit %s (pid %s)\n", json_text_at(status, "state"),
           json_text_at(status, "serverVersion"), json_text_at(status, "server"),
           json_text_at(status, "version"), number_at(arena, status, "pid"));
    if (json_is_object(reload))
        printf("last reload: %s at %s%s%s\n", json_text_at(reload, "result"),
               json_text_at(reload, "time"), *reason ? ": " : "", reason);
    else
        puts("last reload: none");
    print_backup(json_at(status, "backup"));
    print_storage(arena, json_at(status, "storage"));
    if (json_at(status, "recordFailure"))
        printf("warning: cannot record what serves the data: %s\n",
               json_text_at(status, "recordFailure"));
    print_children(arena, json_at(status, "children"));
    print_hooks(arena, json_at(status, "hooks"), json_at(status, "hooksOff"));
    print_certificates(arena, json_at(status, "certificates"));
    if (json_at(status, "guards"))
        printf("\n%s", report_format_guards(arena, json_at(status, "guards")));
}

static int run(struct arena *arena, const struct options *options)
{
    json_auto_t *status = NULL;
    struct error err;
    if (!state_folder_ask(state_folder_find_running(arena, &options->run.folders), STATUS_ROUTE,
                          &status, &err))
        return command_fail(&err);
    if (options_want_json(options))
        fputs(json_to_pretty(arena, status), stdout);
    else
        print_text(arena, status);
    return json_is_true(json_at(status, "ready")) ? STATUS_SUCCESS : STATUS_FAILURE;
}

const struct command command_status = {
    .name = "status",
    .group = GROUP_SERVER,
    .summary = "show the state of a running davit",
    .takes = TAKES_FOLDERS | TAKES_OUTPUT,
    .help =
        "Asks the davit that holds the state folder: your own, or else the system service's. The\n"
        "exit status is 0 only if that davit is ready.\n"
        "\n"
        "Examples:\n"
        "  davit status\n"
        "  sudo davit status -o json\n",
    .run = run,
};
