/*
 * Preloaded after the shim, it makes the disk fail on command. While a file named "full" is in the
 * working folder, writes at an offset fail with ENOSPC; while one named "stalled" is, they hang.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    while (access("stalled", F_OK) == 0)
        usleep(10000);
    if (access("full", F_OK) == 0) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return pwrite64(fd, buf, n, offset);
}
