#include "lib/kube/etcd_maintenance.h"

#include "lib/base/text.h"
#include "lib/net/grpc.h"

#include <etcd.pb-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALARM_ACTIVATE = 1,
    ALARM_DEACTIVATE = 2,
    ALARM_NOSPACE = 1,
    BRIEF_MS = 5000,
    LONG_MS = 10 * 60 * 1000,
};

static const struct {
    const char *path;
    int timeout_ms;
} tasks[] = {
    [ETCD_READ_STATUS] = {"/etcdserverpb.Maintenance/Status", BRIEF_MS},
    [ETCD_COMPACT] = {"/etcdserverpb.KV/Compact", LONG_MS},
    [ETCD_DEFRAGMENT] = {"/etcdserverpb.Maintenance/Defragment", LONG_MS},
    [ETCD_DISARM] = {"/etcdserverpb.Maintenance/Alarm", BRIEF_MS},
    [ETCD_REARM] = {"/etcdserverpb.Maintenance/Alarm", BRIEF_MS},
};

/* Each alarm is among the errors, as "memberID:7 alarm:NOSPACE". The call that lists them as data
 * would write to the member's log each time. */
static void read_alarm(struct etcd_status *status, const char *error)
{
    const char *member = text_after(error, "memberID:");
    if (strstr(error, "alarm:NOSPACE")) {
        status->is_full = true;
        status->full_member = member ? strtoull(member, NULL, 10) : 0;
    } else if (strstr(error, "alarm:")) {
        status->is_corrupt = true;
    } else if (strstr(error, "no leader")) {
        status->is_leaderless = true;
    }
}

static struct etcd_status read_status(const Pb__StatusResponse *answer)
{
    struct etcd_status status = {.cluster_id = answer->header ? answer->header->cluster_id : 0,
                                 .revision = answer->header ? answer->header->revision : 0,
                                 .size_bytes = answer->size,
                                 .in_use_bytes =
                                     answer->has_size_in_use ? answer->size_in_use : answer->size,
                                 .quota_bytes = answer->quota};
    snprintf(status.version, sizeof status.version, "%s", answer->version ? answer->version : "");
    for (size_t i = 0; i < answer->n_errors; i++)
        read_alarm(&status, answer->errors[i]);
    return status;
}

static void on_done(const struct http_response *response, void *context)
{
    struct etcd_maintenance *maintenance = context;
    AUTO_ARENA struct arena arena = {0};
    bool is_status = maintenance->task == ETCD_READ_STATUS;
    struct grpc_reply reply = grpc_read_reply(
        &arena, response, is_status ? &pb__status_response__descriptor : &pb__empty__descriptor);
    if (is_status && reply.message)
        maintenance->status = read_status(reply.message);
    maintenance->is_refused = reply.failure && reply.code != GRPC_UNAVAILABLE;
    bool was_compacted = maintenance->task == ETCD_COMPACT && reply.code == GRPC_OUT_OF_RANGE;
    maintenance->on_done(was_compacted ? NULL : reply.failure, maintenance->context);
}

void etcd_maintenance_start(struct etcd_maintenance *maintenance, const struct http_peer *member,
                            enum etcd_task task)
{
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__CompactionRequest compaction = PB__COMPACTION_REQUEST__INIT;
    compaction.has_revision = compaction.has_physical = compaction.physical = true;
    compaction.revision = maintenance->status.revision;
    Pb__AlarmRequest alarm = PB__ALARM_REQUEST__INIT;
    alarm.has_action = alarm.has_member = alarm.has_type = true;
    alarm.action = task == ETCD_REARM ? ALARM_ACTIVATE : ALARM_DEACTIVATE;
    alarm.member = maintenance->status.full_member;
    alarm.type = ALARM_NOSPACE;

    etcd_maintenance_cancel(maintenance);
    maintenance->task = task;
    struct http_request request = {.path = tasks[task].path,
                                   .timeout_ms = tasks[task].timeout_ms,
                                   .on_done = on_done,
                                   .context = maintenance};
    grpc_start(maintenance->http, member, request,
               task == ETCD_COMPACT                        ? &compaction.base
               : task == ETCD_DISARM || task == ETCD_REARM ? &alarm.base
                                                           : &empty.base,
               &maintenance->call);
}

void etcd_maintenance_cancel(struct etcd_maintenance *maintenance)
{
    http_cancel(&maintenance->call);
}
