/* What the scenarios about pinning in place share. Their settings pin a buffer at its second copy.
 */
#ifndef TESTS_EXACT_SCENARIOS_REUSED_H
#define TESTS_EXACT_SCENARIOS_REUSED_H

#include "tests/exact/scenarios/scenario.h"

#define PAGE ((size_t)4096)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE_MEMORY (MAP_PRIVATE | MAP_ANONYMOUS)

struct reused {
    uint8_t *host;
    size_t bytes;
    CUdeviceptr device;
    uint64_t salt; /* of the last pattern sent */
};

/* Each sends a new pattern, and checks it by other means. */
void reused_upload(struct reused *reused);
void reused_download(struct reused *reused);

/* Copies the buffer until it is pinned, and expects that it is. */
struct reused reused_pin(uint8_t *host, size_t bytes);

/* Both directions, often enough that a lost pin is made again. `first_up` says which goes first. */
void reused_exercise(struct reused *reused, bool first_up);

/* Pages with an inaccessible one on each side, so that they are a VMA of their own. */
uint8_t *map_alone(size_t bytes);

uint64_t now_ns(void);

#endif
