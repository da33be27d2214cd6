/* XFS and ext4: project quotas, through the system calls that the two share. */
#include "base/file.h"
#include "quota/backend.h"

#include <errno.h>
#include <linux/fs.h>
#include <mntent.h>
#include <sys/ioctl.h>
#include <sys/quota.h>

enum { LARGEST_BLOCK_BYTES = 64 * KIB };

static bool find_device(struct ctx *c, const struct quota_volume *volume, const char **device)
{
    struct stat root, node;
    FILE *mounts;

    *device = NULL;
    if (stat(volume->root, &root) != 0 || !(mounts = setmntent("/proc/self/mounts", "re")))
        return fail_errno(c, E_UNAVAILABLE, "Cannot find the device of %s", volume->root);
    for (const struct mntent *mount; !*device && (mount = getmntent(mounts));)
        if (text_has_word("xfs ext4", mount->mnt_type) && stat(mount->mnt_fsname, &node) == 0
            && node.st_rdev == root.st_dev)
            *device = text_copy(c, mount->mnt_fsname);
    endmntent(mounts);
    return *device || fail(c, E_CONFLICT, "%s is not on an XFS or ext4 file system.", volume->root);
}

static bool call_failed(struct ctx *c, const struct quota_volume *volume)
{
    return errno == ESRCH || errno == ENOSYS
             ? fail(c, E_CONFLICT, "Project quotas are off on %s. Mount it with prjquota.", volume->root)
             : fail_errno(c, E_UNAVAILABLE, "Cannot reach the project quotas of %s", volume->root);
}

static bool open_attributes(struct ctx *c, const char *path, int *fd, struct fsxattr *attributes)
{
    *fd = file_own(c, open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return (*fd >= 0 && ioctl(*fd, FS_IOC_FSGETXATTR, attributes) == 0)
        || fail_errno(c, E_UNAVAILABLE, "Cannot read the project of %s", path);
}

static bool tag(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *path = quota_path(c, volume, dir->name);
    struct fsxattr attributes;
    int fd;

    if (!open_attributes(c, path, &fd, &attributes))
        return false;
    attributes.fsx_projid = (uint32_t)dir->project;
    attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
    return ioctl(fd, FS_IOC_FSSETXATTR, &attributes) == 0
        || fail_errno(c, E_UNAVAILABLE, "Cannot set the project of %s", path);
}

static bool identify(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    struct ctx step = ctx_child(c);
    struct fsxattr attributes = {0};
    int fd;

    if (!ctx_return(c, &step, open_attributes(&step, quota_path(&step, volume, dir->name), &fd, &attributes)))
        return false;
    dir->project = attributes.fsx_xflags & FS_XFLAG_PROJINHERIT ? attributes.fsx_projid : 0;
    return true;
}

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    struct dqblk quota = {
        .dqb_bhardlimit = kibibytes(limit.bytes), .dqb_ihardlimit = limit.files, .dqb_valid = QIF_LIMITS};
    const char *device;

    return find_device(c, volume, &device)
        && (quotactl(QCMD((unsigned)Q_SETQUOTA, PRJQUOTA), device, (int)dir->project, (caddr_t)&quota) == 0
            || call_failed(c, volume));
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    const char *device;

    if (!find_device(c, volume, &device))
        return false;
    for (struct quota_dir *dir = dirs; dir < dirs + count; dir++) {
        struct quota_dir actual = {dir->name};
        struct dqblk quota = {0};

        if (!identify(c, volume, &actual)) {
            recover(c);
            continue;
        }
        if (quotactl(QCMD((unsigned)Q_GETQUOTA, PRJQUOTA), device, (int)dir->project, (caddr_t)&quota) != 0
            && errno != ENOENT)
            return call_failed(c, volume);
        dir->is_read = true;
        dir->used = (struct quota_amount){(int64_t)quota.dqb_curspace, (int64_t)quota.dqb_curinodes};
        /* A directory that its owner took out of the project has no limit. */
        if (actual.project == dir->project)
            dir->limit = (struct quota_amount){(int64_t)quota.dqb_bhardlimit * KIB, (int64_t)quota.dqb_ihardlimit};
    }
    return true;
}

#define PROJECT_BACKEND(name)                                                                                          \
    {                                                                                                                  \
        name, LARGEST_BLOCK_BYTES, .limits_files = true, .set = set, .read_all = read_all, .tag = tag,                 \
                                   .identify = identify                                                                \
    }

const struct quota_backend xfs_backend = PROJECT_BACKEND("xfs"), ext4_backend = PROJECT_BACKEND("ext4");
