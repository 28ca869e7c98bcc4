#include "daemon/locality.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

static const uint32_t local_systems[] = {
    TMPFS_MAGIC,       RAMFS_MAGIC,      HUGETLBFS_MAGIC, EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,
    BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, ZFS_MAGIC,       BCACHEFS_MAGIC,
};

bool file_is_memory(int file)
{
    return fcntl(file, F_GET_SEALS) >= 0;
}

static bool is_on_root_mount(int file)
{
    struct statx own, root;
    return statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &own) == 0 && statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) == 0
        && (own.stx_mask & root.stx_mask & STATX_MNT_ID) && own.stx_mnt_id == root.stx_mnt_id;
}

bool file_is_local(int file)
{
    struct statfs system;
    if (fstatfs(file, &system) != 0)
        return false;
    for (size_t i = 0; i < sizeof local_systems / sizeof *local_systems; i++)
        if ((uint32_t)system.f_type == local_systems[i])
            return true;
    /* Any user can lay an overlay over FUSE, but not the one that is the root of the daemon's container. */
    return system.f_type == OVERLAYFS_SUPER_MAGIC && is_on_root_mount(file);
}
