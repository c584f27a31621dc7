#include "flags/config.h"

#include "flags/config_file.h"
#include "flags/layer.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <ctype.h>

enum {
    MAX_INLINED = 64
};

const struct setting *config_field(const struct config *config, const char *path)
{
    return &config->fields[field_index(path)];
}

const char *config_spell(const struct config *config, const char *path)
{
    return fields[field_index(path)].paths[config->kind];
}

const struct inlined_file *config_inlined(const struct config *config, const char *path)
{
    FOR_EACH(file, &config->inlined)
        if (text_equal(file->path, path))
            return file;
    return NULL;
}

static void inline_file(struct config *config, const char *path)
{
    if (!text_is_set(path) || config_inlined(config, path))
        return;
    struct arena *arena = config->findings.arena;
    struct inlined_file file = {.path = path};
    struct documents documents = {0};
    struct error err;
    /* Made absolute so that "-" is a file's name here, and not standard input. */
    const char *absolute = path_absolute(arena, path);
    if (config->inlined.count >= MAX_INLINED)
        file.failure = "over the limit of 64 files that a config draws in; write this one inline";
    else if (!document_read_within(arena, absolute, &config->inlined.weight, &documents, &err) ||
             !document_single(&documents, &file.root, &err))
        file.failure = arena_copy(arena, err.text);
    config_file_report_slips(&config->findings, &documents);
    LIST_APPEND(arena, &config->inlined, file);
}

/* An admission config may keep a plugin's config in a further file. davit adds to those of the
 * webhook plugins, and reads those of its guards. */
static void inline_plugin_configs(struct config *config, const struct inlined_file *file)
{
    const struct node *plugins = file ? node_get(file->root, "plugins") : NULL;
    for (size_t i = 0; plugins && i < plugins->count && i < SETTING_MAX_ITEMS; i++) {
        const struct node *plugin = plugins->items[i].value;
        const char *path = node_text(node_get(plugin, "path"));
        if (text_is_set(path))
            inline_file(config, path_resolve(config->findings.arena, plugin->source->folder, path));
    }
}

static void inline_flag_files(struct config *config, const struct settings *flags)
{
    FOR_EACH(flag, flags) {
        if (flag->values.count == 0 || !(text_equal(flag->name, "admission-control-config-file") ||
                                         text_equal(flag->name, "audit-policy-file") ||
                                         text_equal(flag->name, "authorization-config")))
            continue;
        const char *path = flag->values.items[flag->values.count - 1].text;
        inline_file(config, path);
        inline_plugin_configs(config, config_inlined(config, path));
    }
}

/* A path, or a list that ends with one. A mistake is reported by whoever comes to use the file. */
static void inline_named_file(struct config *config, const struct node *node)
{
    if (node && node->kind == NODE_LIST && node->count > 0)
        node = node->items[node->count - 1].value;
    const char *path = node && text_is_set(node_text(node))
                           ? path_resolve(config->findings.arena, node->source->folder, node->text)
                           : NULL;
    if (path && !file_is_pipe(path))
        inline_file(config, path);
}

static void inline_files(struct config *config)
{
    FOR_EACH(plugin, &config->plugins) {
        struct setting location = {.node = node_get(plugin->node, "location")};
        if (node_is(location.node, NODE_SCALAR))
            setting_read(&config->findings, TYPE_PATH, &location);
        inline_file(config, setting_text(&location));
    }
    inline_flag_files(config, &config->arguments);
    inline_flag_files(config, &config->command_line);
    inline_file(config, setting_text(config_field(config, "auditConfig.policyFile")));
    inline_named_file(config,
                      config_field(config, "kubernetesMasterConfig.schedulerConfigFile")->node);
    inline_named_file(
        config, node_get(config_field(config, "kubernetesMasterConfig.schedulerArguments")->node,
                         "config"));
}

/* kube-apiserver takes only files. A mounted Secret's own entries start with a dot. */
static void expand_key_folders(struct config *config)
{
    struct arena *arena = config->findings.arena;
    struct values *keys = &config->fields[field_index("serviceAccountPublicKeyFiles")].values;
    struct values expanded = {0};
    FOR_EACH(key, keys) {
        struct texts paths = {0};
        struct error err;
        size_t before = expanded.count;
        if (!file_is_folder(key->text) || !file_list(arena, key->text, &paths, &err)) {
            LIST_APPEND(arena, &expanded, *key);
            continue;
        }
        FOR_EACH(path, &paths)
            if (file_is_regular(*path))
                LIST_APPEND(arena, &expanded, {.text = *path, .origin = key->origin});
        if (expanded.count == before)
            findings_add(&config->findings, FATE_IGNORED, key->origin, "the folder holds no file")
                ->subject = key->text;
    }
    *keys = expanded;
}

/* Takes --name=value, --name value, a bare --name, the same with one dash, and -v2. */
static void read_command_line(struct config *config, const struct texts *words)
{
    struct arena *arena = config->findings.arena;
    if (!setting_check_count(&config->findings, (struct origin){.file = "command line"},
                             words->count))
        return;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (text_after(word, "-v") && isdigit((unsigned char)word[2]))
            word = arena_format(arena, "-v=%s", word + 2);
        struct texts parts = texts_split(arena, word, "=");
        const char *name = word[0] == '-' ? layer_flag_name(arena, parts.items[0]) : "";
        struct origin origin = {"command line", 0, arena_format(arena, "--%s", name)};
        if (*name == '\0') {
            origin.path = arena_format(arena, "word %zu of kube-apiserver's flags", i + 1);
            findings_add(&config->findings, FATE_INVALID, origin,
                         "not a flag; write each as --name=value");
            continue;
        }
        const char *text = text_after(text_after(word, parts.items[0]), "=");
        if (!text && i + 1 < words->count &&
            (words->items[i + 1][0] != '-' || words->items[i + 1][1] == '\0'))
            text = words->items[++i];
        if (!settings_find(&config->command_line, name))
            LIST_APPEND(arena, &config->command_line, {.name = name, .origin = origin});
        struct values *values = &settings_find(&config->command_line, name)->values;
        if (!text_equal(text, ""))
            LIST_APPEND(arena, values, {.text = text ? text : "", .origin = origin});
    }
}

static bool read_layers(struct config *config, const struct texts *paths)
{
    bool readable = true;
    enum config_kind kind = KIND_COUNT;
    FOR_EACH(path, paths) {
        const struct node *root = NULL;
        struct error err;
        if (!config_file_read(&config->findings, *path, &kind, &root, &err)) {
            findings_add(&config->findings, FATE_INVALID, (struct origin){0}, "%s", err.text);
            readable = false;
            kind = KIND_MASTER; /* so that an overlay is not blamed for lacking one */
        } else if (root && readable) {
            if (!config->name) {
                config->name = root->source->name;
                config->kind = kind;
            }
            layer_apply(config, kind, root);
        }
    }
    return readable;
}

/* A companion's arguments are kept even if none has a value, as their names are still checked. */
static bool names_flags(const struct field *field, const struct node *node)
{
    return (field->use == AS_CONTROLLERS || field->use == AS_SCHEDULER) &&
           text_ends(field->paths[KIND_MASTER], "Arguments") && node_is(node, NODE_MAPPING) &&
           node->count > 0;
}

const struct config *config_load(struct arena *arena, const struct texts *paths,
                                 const struct texts *words, const struct texts *without)
{
    struct config *config = arena_alloc(arena, sizeof *config);
    config->findings = (struct findings){.arena = arena, .without = without};
    config->fields = arena_alloc(arena, field_count * sizeof *config->fields);
    config->paths = *paths;
    config->readable = read_layers(config, paths);
    if (!config->readable)
        return config;

    /* Types are judged after layering, so that an overlay can mend the file below it. */
    for (size_t i = 0; i < field_count; i++)
        if (!names_flags(&fields[i], config->fields[i].node))
            setting_read(&config->findings, fields[i].type, &config->fields[i]);
    read_command_line(config, words);
    expand_key_folders(config);
    inline_files(config);
    return config;
}
