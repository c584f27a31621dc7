#include "launcher/envtest/assets.h"

#include "flags/companion.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT "1\n"

struct program {
    const char *name;
    const char *real;
    struct texts words; /* of davit's, before envtest's own; none if davit is not needed */
};

static void add_option(struct arena *arena, struct texts *words, const char *name,
                       const char *value)
{
    texts_add(arena, words, arena_format(arena, "--%s%s%s", name, *value ? "=" : "", value));
}

static bool add_companions(struct arena *arena, const struct plan_settings *plan,
                           struct program *server, struct error *err)
{
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        const char *path = NULL;
        if (!planning_wants(plan, kind))
            continue;
        if (!binaries_find_companion(arena, &plan->binaries, kind, server->real, &path, err))
            return false;
        add_option(arena, &server->words, companion_program(kind), path);
    }
    return true;
}

static void add_settings(struct arena *arena, const struct cluster_spec *spec, struct texts *words)
{
    FOR_EACH(option, &spec->own.options) {
        if (option->traits & NAMES_PROGRAM)
            continue;
        FOR_EACH(value, &option->values)
            add_option(arena, words, option->name,
                       option->takes_paths ? path_absolute(arena, *value) : *value);
    }
    texts_add(arena, words, "--");
    FOR_EACH(flag, &spec->run.plan.apiserver_flags)
        texts_add(arena, words, *flag);
}

/* envtest reads the real program's --help, to learn which flags it may pass. */
static const char *format_script(struct arena *arena, const char *davit,
                                 const struct program *program)
{
    const char *real = text_shell_quote(arena, program->real);
    struct buffer text = {0};
    buffer_add_text(&text, "#!/bin/sh\n# Written by `davit envtest`, and replaced by the next.\n");
    if (program->words.count == 0) {
        buffer_format(&text, "exec %s \"$@\"\n", real);
        return buffer_finish(arena, &text);
    }
    buffer_format(&text, "case $1 in --help | -h | --version*) exec %s \"$@\" ;; esac\nexec %s",
                  real, text_shell_quote(arena, davit));
    FOR_EACH(word, &program->words)
        buffer_format(&text, " \\\n    %s", text_shell_quote(arena, *word));
    buffer_add_text(&text, " \"$@\"\n");
    return buffer_finish(arena, &text);
}

/* One that is as it should be is left alone, as another job may be starting it. */
static bool write_script(struct arena *arena, const char *path, const char *text, struct error *err)
{
    const char *old = NULL;
    AUTO_DRAFT struct file_draft draft = {0};
    if (access(path, X_OK) == 0 && file_read_text(arena, path, &old, err) && text_equal(old, text))
        return true;
    unlink(path); /* if it is a link, what it leads to must stay */
    if (!file_draft_open(arena, path, &draft, err))
        return false;
    if (!file_write_all(draft.fd, text, strlen(text)) || fchmod(draft.fd, 0755) != 0)
        return error_system(err, "write %s", path);
    return file_draft_publish(&draft, err);
}

static bool claim_folder(struct arena *arena, const char *folder, const struct program *programs,
                         size_t count, struct error *err)
{
    const char *marker = path_resolve(arena, folder, ENVTEST_FORMAT_FILE);
    const char *format = NULL;
    if (file_read_text(arena, marker, &format, err))
        return text_equal(format, FORMAT) ||
               error_set(err, "%s was written by a newer davit; remove it, or name another folder",
                         folder);
    struct texts entries = {0};
    if (!file_make_folders(folder, 0777, err) || !file_list(arena, folder, &entries, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (texts_has(&entries, path_resolve(arena, folder, programs[i].name)) &&
            access(marker, F_OK) != 0)
            return error_set(err,
                             "%s already has %s, which davit did not write; name another folder",
                             folder, programs[i].name);
    return file_replace(marker, FORMAT, err) &&
           (chmod(marker, 0644) == 0 || error_system(err, "write %s", marker));
}

bool assets_write(const char *folder, const struct cluster_spec *spec, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *davit = realpath("/proc/self/exe", NULL);
    const struct binary_settings *binaries = &spec->run.plan.binaries;
    struct program server = {"kube-apiserver", .words = texts_of(&arena, "envtest-apiserver")};
    struct program etcd = {"etcd", .words = texts_split(&arena, "envtest-etcd --", " ")};
    struct program kubectl = {.name = "kubectl"};
    if (!davit)
        return error_system(err, "find davit's own file");
    if (!binaries_find_apiserver(&arena, binaries, &server.real, err) ||
        !binaries_find_etcd(&arena, binaries, &etcd.real, err) ||
        !binaries_find_kubectl(&arena, binaries, &kubectl.real, err) ||
        !add_companions(&arena, &spec->run.plan, &server, err))
        return false;
    texts_add(&arena, &etcd.words, etcd.real);
    add_option(&arena, &server.words, "apiserver", server.real);
    add_option(&arena, &server.words, "etcd", etcd.real);
    add_option(&arena, &server.words, "kubectl", kubectl.real);
    add_settings(&arena, spec, &server.words);

    const struct program programs[] = {server, etcd, kubectl};
    if (!claim_folder(&arena, folder, programs, COUNT_OF(programs), err))
        return false;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (!write_script(&arena, path_resolve(&arena, folder, programs[i].name),
                          format_script(&arena, davit, &programs[i]), err))
            return false;
    return true;
}
