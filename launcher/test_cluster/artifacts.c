#include "launcher/test_cluster/artifacts.h"

#include "launcher/test_cluster/dump.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum artifact {
    ARTIFACT_LOG,
    ARTIFACT_AUDIT,
    ARTIFACT_EVENTS,
    ARTIFACT_OBJECTS,
    ARTIFACT_COUNT,
};

static const char *const names[ARTIFACT_COUNT] = {"cluster.log", "audit.log", "events.yaml",
                                                  "objects.yaml"};

bool artifacts_check_folder(const char *folder, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *nearest = file_nearest(&arena, path_absolute(&arena, folder));
    return (file_is_folder(nearest) && access(nearest, W_OK | X_OK) == 0) ||
           error_set(err, "--artifacts %s: %s is not a folder that you can write to; name another",
                     folder, nearest);
}

/* A policy of the user's may log what is sent and received. With an audit log on standard output,
 * its events are in the cluster's log too, and one may begin in the middle of another line. */
static char *redact(const char *line)
{
    static const char *const secret[] = {"secrets", "serviceaccounts", "tokenreviews"};
    const char *start = strstr(line, "{\"kind\":\"Event\",\"apiVersion\":\"audit.k8s.io/");
    if (!start)
        return memory_copy_text(line);
    json_auto_t *event = json_decode(start, strlen(start));
    for (size_t i = 0; i < COUNT_OF(secret); i++) {
        if (text_equal(json_text_at(event, "objectRef.resource"), secret[i])) {
            json_object_del(event, "requestObject");
            json_object_del(event, "responseObject");
        }
    }
    AUTO_FREE char *text = json_dumps(event, JSON_COMPACT); /* NULL if it is half written */
    return memory_format("%.*s%s\n", (int)(start - line), line, text ? text : "");
}

/* Takes over `source`, which may be -1 for an empty log. */
static bool copy_log(int source, int fd, const char *name, struct error *err)
{
    FILE *log = source < 0 ? NULL : memory_check(fdopen(source, "r"));
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    bool is_written = true;
    while (log && is_written && getline(&line, &capacity, log) > 0) {
        AUTO_FREE char *redacted = redact(line);
        is_written =
            file_write_all(fd, redacted, strlen(redacted)) || error_system(err, "write %s", name);
    }
    if (log)
        fclose(log);
    return is_written;
}

static bool fill(const struct cluster_session *session, enum artifact artifact, int fd,
                 struct error *err)
{
    const char *audit = json_text_at(session->client.state, "auditLog");
    struct http_peer admin;
    if (artifact == ARTIFACT_LOG)
        return copy_log(dup(session->client.log.text), fd, names[artifact], err);
    if (artifact == ARTIFACT_AUDIT)
        return copy_log(file_is_regular(audit) && !file_is_stream(audit)
                            ? open(audit, O_RDONLY | O_CLOEXEC)
                            : -1,
                        fd, names[artifact], err);
    return cluster_session_read_admin(session, &admin, err) &&
           (artifact == ARTIFACT_EVENTS ? dump_events(&admin, fd, err)
                                        : dump_objects(&admin, fd, err));
}

bool artifacts_write(const struct cluster_session *session, const char *folder, bool is_up,
                     struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    folder = path_absolute(&arena, folder);
    if (!file_make_folders(folder, 0777, err))
        return false;
    /* The audit log may be the user's own, which the server has been writing to. */
    AUTO_FREE char *own = realpath(json_text_at(session->client.state, "auditLog"), NULL);
    for (enum artifact artifact = 0; artifact < ARTIFACT_COUNT; artifact++) {
        const char *path = path_resolve(&arena, folder, names[artifact]);
        AUTO_FREE char *real = realpath(path, NULL);
        if (!text_equal(real, own))
            unlink(path);
    }
    /* The logs come first, so that the requests for the rest are not in them. */
    for (enum artifact artifact = 0; artifact < (is_up ? ARTIFACT_COUNT : ARTIFACT_AUDIT);
         artifact++) {
        AUTO_DRAFT struct file_draft draft = {0};
        if (!file_draft_open(&arena, path_resolve(&arena, folder, names[artifact]), &draft, err) ||
            !fill(session, artifact, draft.fd, err) || !file_draft_publish(&draft, err))
            return false;
    }
    return true;
}
