#include "flags/capabilities.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

/* The words in a flag's help that a list of names follows. */
static const struct {
    const char *flag;
    const char *marker;
    const char *list; /* NULL for the flag's own choices */
} listings[] = {
    {"enable-admission-plugins", "default enabled ones (", "defaultPlugins"},
    {"enable-admission-plugins", "Comma-delimited list of admission plugins: ", "plugins"},
    {"controllers", "All controllers: ", "controllers"},
    {"controllers", "Disabled-by-default controllers: ", "offControllers"},
    {"authorization-mode", "Comma-delimited list of: ", NULL},
    {"audit-log-format", "Known formats are ", NULL},
    {"audit-log-mode", "Known modes are ", NULL},
    {"audit-webhook-mode", "Known modes are ", NULL},
    {"endpoint-reconciler-type", "endpoint reconciler (", NULL},
    {"storage-backend", "Options: '", NULL},
    {"storage-media-type", "Supported media types: [", NULL},
    {"tls-cipher-suites", "Preferred values: ", NULL},
    {"tls-cipher-suites", "Insecure values: ", NULL},
    {"tls-min-version", "Possible values: ", NULL},
};

static void read_listings(struct arena *arena, json_t *facts, const char *flag, const char *line)
{
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        const char *hit = text_equal(listings[i].flag, flag) ? strstr(line, listings[i].marker) : 0;
        if (!hit)
            continue;
        json_t *owner = listings[i].list ? facts : json_object_get(facts, "choices");
        const char *key = listings[i].list ? listings[i].list : flag;
        if (!json_object_get(owner, key))
            json_object_set_new(owner, key, json_array());
        hit += strlen(listings[i].marker);
        struct texts names =
            texts_split(arena, arena_slice(arena, hit, strspn(hit, NAME_CHARACTERS "/., ")), ", ");
        FOR_EACH(name, &names)
            if (text_ends(*name, ".")) { /* the sentence ends here, and the list with it */
                *name = arena_slice(arena, *name, strlen(*name) - 1);
                names.count = (size_t)(name - names.items) + 1;
            }
        json_auto_t *more = json_from_texts(&names);
        json_array_extend(json_object_get(owner, key), more);
    }
}

/* A flag's first line is "  [-v, ]--name [type]  text". Returns the name, or NULL. */
static const char *read_flag(struct arena *arena, json_t *facts, const char *line)
{
    const size_t name_column = 6;
    if (!text_after(line, "  ") || strlen(line) < name_column || !strchr(" -", line[2]))
        return NULL;
    const char *start = text_after(line + name_column, "--");
    if (!start)
        return NULL;
    const char *name = arena_slice(arena, start, strspn(start, NAME_CHARACTERS));
    const char *rest = text_after(start + strlen(name), " ");
    const char *type = rest ? arena_slice(arena, rest, strcspn(rest, " [")) : "";
    json_object_set_new(json_object_get(facts, "flags"), name,
                        json_printable(*type ? type : "bool"));
    return name;
}

static void read_gate(struct arena *arena, json_t *facts, const char *line)
{
    line += strspn(line, " ");
    if (text_after(line, "kube:"))
        line += strlen("kube:");
    size_t length = strspn(line, NAME_CHARACTERS);
    const char *stage = text_after(line + length, "=true|false (");
    if (stage)
        json_object_set_new(json_object_get(facts, "gates"), arena_slice(arena, line, length),
                            json_printable(arena_slice(arena, stage, strcspn(stage, ")"))));
}

static bool is_help_of(const char *program, const json_t *facts)
{
    if (text_equal(program, "kube-scheduler"))
        return json_at(facts, "flags.write-config-to");
    if (text_equal(program, "kube-controller-manager"))
        return json_array_size(json_at(facts, "controllers")) > 0;
    return json_at(facts, "flags.etcd-servers") && json_array_size(json_at(facts, "plugins")) > 0;
}

bool capabilities_parse(const char *program, const char *help, const char *version,
                        struct capabilities *capabilities, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *facts =
        json_pack("{s:{}, s:{}, s:{}, s:{}}", "flags", "choices", "gates", "answers");
    const char *flag = NULL;
    struct texts lines = texts_split(&arena, help, "\n");
    FOR_EACH(line, &lines) {
        const char *next = read_flag(&arena, facts, *line);
        flag = next ? next : flag;
        read_listings(&arena, facts, flag, *line);
        if (text_equal(flag, "feature-gates"))
            read_gate(&arena, facts, *line);
    }
    if (!is_help_of(program, facts))
        return error_set(err, "its --help is not that of a %s", program);

    const char *number = strstr(version, "Kubernetes ");
    struct texts words = texts_split(&arena, number, " \r\n");
    json_object_set_new(facts, "version",
                        json_printable(words.count > 1 ? words.items[1] : "(unknown version)"));
    capabilities->facts = json_incref(facts);
    return true;
}

void capabilities_clear(struct capabilities *capabilities)
{
    json_decref(STEAL(capabilities->facts));
}

const char *capabilities_version(const struct capabilities *capabilities)
{
    return json_text_at(capabilities->facts, "version");
}

int capabilities_minor_version(const struct capabilities *capabilities)
{
    const char *rest = text_after(capabilities_version(capabilities), "v1.");
    long minor = rest ? strtol(rest, NULL, 10) : 0;
    return minor > 0 && minor < INT_MAX ? (int)minor : 0;
}

const char *capabilities_flag_type(const struct capabilities *capabilities, const char *flag)
{
    return json_string_value(json_object_get(json_at(capabilities->facts, "flags"), flag));
}

const char *capabilities_gate_stage(const struct capabilities *capabilities, const char *gate)
{
    return json_string_value(json_object_get(json_at(capabilities->facts, "gates"), gate));
}

struct texts capabilities_choices(struct arena *arena, const struct capabilities *capabilities,
                                  const char *flag)
{
    return json_to_texts(arena, json_object_get(json_at(capabilities->facts, "choices"), flag));
}

struct texts capabilities_list(struct arena *arena, const struct capabilities *capabilities,
                               const char *name)
{
    return json_to_texts(arena, json_object_get(capabilities->facts, name));
}

static char *question_key(struct question question)
{
    AUTO_FREE char *key = memory_format("--%s=%s %s", question.flag, question.value,
                                        question.context ? question.context : "");
    return text_printable(key);
}

const char *capabilities_answer(const struct capabilities *capabilities, struct question question)
{
    AUTO_FREE char *key = question_key(question);
    return json_string_value(json_object_get(json_at(capabilities->facts, "answers"), key));
}

void capabilities_learn(struct capabilities *capabilities, struct question question,
                        const char *answer)
{
    AUTO_FREE char *key = question_key(question);
    json_object_set_new(json_at(capabilities->facts, "answers"), key, json_printable(answer));
}
