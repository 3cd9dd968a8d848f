/* Opens the page watcher's userfaultfd, for the shim and for `doctor`. */
#ifndef COMMON_HOST_USERFAULT_H
#define COMMON_HOST_USERFAULT_H

#define USERFAULT_REMEDY                                                                           \
    "set the sysctl vm.unprivileged_userfaultfd=1 or grant access to /dev/userfaultfd; in Docker " \
    "add --device /dev/userfaultfd"

#define USERFAULT_MODE_WRITE_PROTECT 2 /* UFFDIO_REGISTER_MODE_WP, from Linux 5.7 */

/*
 * Returns a non-blocking descriptor that also catches faults inside system calls and reports
 * unmapped, emptied and moved ranges, or -1 with errno set.
 */
int userfault_open(void);

/* The same for any user, but a system call that meets a missing page fails with EFAULT. */
int userfault_open_unprivileged(void);

#endif
