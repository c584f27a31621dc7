#include "launcher/cli/commands.h"
#include "launcher/test_cluster/control_client.h"
#include "lib/base/clock.h"
#include "lib/base/columns.h"
#include "lib/base/json.h"

#include <stdio.h>

enum {
    ANSWER_TIMEOUT_MS = 2000
};

static json_t *ask_all(struct arena *arena, const struct registry *registry)
{
    struct control_client *clients = arena_alloc(arena, registry->count * sizeof *clients);
    int64_t deadline_ms = clock_now_ms() + ANSWER_TIMEOUT_MS;
    json_t *descriptions = json_array();
    for (size_t i = 0; i < registry->count; i++)
        control_client_open(&clients[i], &registry->items[i]);
    for (size_t i = 0; i < registry->count; i++) {
        const struct cluster *cluster = &registry->items[i];
        if (control_client_wait(&clients[i], deadline_ms, -1) != CONTROL_ENDED &&
            (cluster->name || cluster->pool_size > 0))
            json_array_append_new(descriptions, control_client_describe(&clients[i], cluster));
        control_client_close(&clients[i]);
    }
    return descriptions;
}

static const char *cell(const json_t *description, const char *key, const char *otherwise)
{
    const char *text = json_text_at(description, key);
    return *text ? text : otherwise;
}

static int run(struct arena *arena, const struct options *options)
{
    struct registry registry;
    struct error err;
    if (!registry_read(&registry, arena, &options->run.folders, &err))
        return command_fail(&err);
    json_auto_t *descriptions = ask_all(arena, &registry);
    if (options_want_json(options)) {
        fputs(json_to_pretty(arena, descriptions), stdout);
        return STATUS_SUCCESS;
    }
    struct columns table = {.arena = arena, .width = 6};
    size_t index = 0;
    json_t *one = NULL;
    columns_add(&table, (const char *[]){"NAME", "USE", "STATE", "VERSION", "SERVER", "STARTED"});
    json_array_foreach(descriptions, index, one)
        columns_add(&table,
                    (const char *[]){cell(one, "name", "-"), cell(one, "use", "-"),
                                     cell(one, "state", "-"), cell(one, "serverVersion", "-"),
                                     cell(one, "server", "-"), cell(one, "started", "-")});
    fputs(columns_format(&table), stdout);
    return STATUS_SUCCESS;
}

const struct command command_ls = {
    .name = "ls",
    .group = GROUP_TESTS,
    .summary = "list the test clusters",
    .takes = TAKES_FOLDERS | TAKES_OUTPUT,
    .help = "Lists those of `up`, `exec` and `pool`, the oldest first.\n"
            "\n"
            "Examples:\n"
            "  davit ls\n"
            "  davit ls -o json\n",
    .run = run,
};
