/*
 * The simulator's own memory. A device runs on while a page of the program's heap is guarded, so
 * the thread that plays one must not use that heap.
 */
#include "tests/sim/sim.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SMALL_BYTES ((size_t)1024)
#define SLAB_BYTES (256 * SMALL_BYTES)

struct header {
    size_t bytes;
    struct header *next_free;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct header *free_blocks;

static void *map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void push(struct header *block)
{
    block->next_free = free_blocks;
    free_blocks = block;
}

static struct header *take_small(void)
{
    pthread_mutex_lock(&lock);
    if (!free_blocks) {
        char *slab = map(SLAB_BYTES);
        for (size_t offset = 0; offset < SLAB_BYTES; offset += SMALL_BYTES)
            push((void *)(slab + offset));
    }
    struct header *block = free_blocks;
    free_blocks = block->next_free;
    pthread_mutex_unlock(&lock);
    return block;
}

void *allocate(size_t bytes)
{
    bytes += sizeof(struct header);
    struct header *block = bytes <= SMALL_BYTES ? take_small() : map(bytes);
    block->bytes = bytes;
    return block + 1;
}

void deallocate(void *memory)
{
    if (!memory)
        return;
    struct header *block = (struct header *)memory - 1;
    if (block->bytes > SMALL_BYTES) {
        munmap(block, block->bytes);
        return;
    }
    pthread_mutex_lock(&lock);
    push(block);
    pthread_mutex_unlock(&lock);
}
