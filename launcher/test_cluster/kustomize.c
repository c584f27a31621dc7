#include "launcher/test_cluster/kustomize.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 120000 /* it may have to clone a base */
};

/* Its warnings, which are about its own old fields, start with a comment sign. */
static const char *read_complaint(struct arena *arena, int fd)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    lseek(fd, 0, SEEK_SET);
    (void)file_read_from(fd, "its errors", &text, &err);
    struct texts lines = texts_split(arena, buffer_text(&text), "\n");
    struct texts kept = {0};
    FOR_EACH(line, &lines)
        if (**line != '#')
            texts_add(arena, &kept, text_trim(arena, *line));
    return texts_join(arena, &kept, " ");
}

bool kustomize_build(struct arena *arena, const struct binary_settings *binaries,
                     const char *folder, const char **manifests, struct error *err)
{
    if (!file_is_folder(folder))
        return error_set(err, "not a folder; name the one that holds kustomization.yaml");
    struct command_line command = {.arguments = texts_of(arena, "kustomize"),
                                   .environment = process_environment(arena, NULL)};
    texts_add(arena, &command.arguments, path_absolute(arena, folder));
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer output = {0};
    int status = 0;
    if (errors < 0)
        return error_system(err, "make a file in memory");
    if (!binaries_find_kubectl(arena, binaries, &command.program, err) ||
        !process_capture_output(&command, TIMEOUT_MS, errors, &output, &status, err))
        return false;
    if (status != 0)
        return error_set(err, "kubectl kustomize %s: %s",
                         arena_take(arena, process_describe_end(status)),
                         read_complaint(arena, errors));
    *manifests = buffer_finish(arena, &output);
    return true;
}
