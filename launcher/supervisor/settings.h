/* What a run is asked to do. It stays the same through every reload. */
#pragma once

#include "launcher/prepare/hook_manifests.h"
#include "launcher/prepare/planning.h"
#include "launcher/storage/backup_schedule.h"
#include "launcher/storage/data_check.h"
#include "launcher/supervisor/restart_policy.h"

struct run_settings {
    struct folder_settings folders;
    struct plan_settings plan;
    struct hook_settings hooks;
    struct address status_address; /* its port is 0 when there is none */
    int webhook_port;              /* 0 for the secure port plus one */
    enum restart_policy restart;
    int config_exit_status;      /* for a start that can never work; 0 for the usual one */
    int64_t liveness_timeout_ms; /* 0 never to take a child for dead */
    bool watch_config;
    struct data_settings data;
    struct backup_settings backups;
};
