#include "lib/base/privacy.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check(const char *path, const struct stat *status, struct error *err)
{
    return status->st_uid == geteuid() || status->st_uid == 0 ||
           error_set(err, "%s belongs to user %u, who could change it; run davit as that user",
                     path, status->st_uid);
}

bool privacy_check_owner(const char *path, struct error *err)
{
    struct stat status;
    return (lstat(path, &status) != 0 || check(path, &status, err)) &&
           (stat(path, &status) != 0 || check(path, &status, err));
}

bool privacy_ensure(const char *path, struct error *err)
{
    struct stat status;
    if (!privacy_check_owner(path, err))
        return false;
    if (stat(path, &status) != 0 || status.st_uid != geteuid() ||
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return true;
    bool is_folder = S_ISDIR(status.st_mode);
    bool is_left =
        is_folder ? status.st_uid == 0 && status.st_mode & S_ISVTX : !S_ISREG(status.st_mode);
    return is_left || chmod(path, is_folder ? 0700 : 0600) == 0 || errno == EROFS ||
           error_system(err, "make %s private", path);
}
