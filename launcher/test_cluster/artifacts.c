#include "launcher/test_cluster/artifacts.h"

#include "launcher/test_cluster/dump.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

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

/* A policy of the user's may log what is sent and received. */
static char *redact_audit_line(const char *line, size_t length)
{
    static const char *const secret[] = {"secrets", "serviceaccounts", "tokenreviews"};
    json_auto_t *event = json_decode(line, length);
    if (!event) /* the legacy format has no objects; any other is a line that is half written */
        return memory_copy_text(*line == '{' ? "" : line);
    for (size_t i = 0; i < COUNT_OF(secret); i++) {
        if (text_equal(json_text_at(event, "objectRef.resource"), secret[i])) {
            json_object_del(event, "requestObject");
            json_object_del(event, "responseObject");
        }
    }
    AUTO_FREE char *text = json_dumps(event, JSON_COMPACT);
    return memory_format("%s\n", text);
}

static bool copy_audit_log(const char *path, int fd, struct error *err)
{
    FILE *log = file_is_regular(path) ? fopen(path, "re") : NULL;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    ssize_t length = 0;
    bool is_written = true;
    if (!log)
        return true; /* it goes to standard output, and so is in the cluster's log */
    while (is_written && (length = getline(&line, &capacity, log)) > 0) {
        AUTO_FREE char *redacted = redact_audit_line(line, (size_t)length);
        is_written = file_write_all(fd, redacted, strlen(redacted)) ||
                     error_system(err, "write %s", names[ARTIFACT_AUDIT]);
    }
    fclose(log);
    return is_written;
}

static bool fill(const struct cluster_session *session, enum artifact artifact, int fd,
                 struct error *err)
{
    struct http_peer admin;
    if (artifact == ARTIFACT_LOG)
        return cluster_log_copy_rest(&session->client.log, fd, names[artifact], err);
    if (artifact == ARTIFACT_AUDIT)
        return copy_audit_log(json_text_at(session->client.state, "auditLog"), fd, err);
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
    for (enum artifact artifact = 0; artifact < ARTIFACT_COUNT; artifact++)
        unlink(path_resolve(&arena, folder, names[artifact]));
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
