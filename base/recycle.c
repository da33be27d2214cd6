#include "base/recycle.h"

#include <malloc.h>
#include <stdlib.h>

enum { STEP_BYTES = 16, SMALLEST_BYTES = 24, CLASSES = 34, MOST_KEPT_BYTES = 256 * 1024 };

static _Thread_local struct {
    size_t bytes;
    void *first[CLASSES]; /* lists of blocks that hold at least SMALLEST_BYTES + STEP_BYTES * index */
} kept;

void *recycle_take(size_t size)
{
    size_t index = size <= SMALLEST_BYTES ? 0 : (size - SMALLEST_BYTES + STEP_BYTES - 1) / STEP_BYTES;
    void *block = index < CLASSES ? kept.first[index] : NULL;

    if (!block)
        return malloc(size);
    kept.first[index] = *(void **)block;
    kept.bytes -= SMALLEST_BYTES + STEP_BYTES * index;
    return block;
}

void recycle_give(void *block)
{
    size_t size = kept.bytes < MOST_KEPT_BYTES ? malloc_usable_size(block) : 0;
    size_t index = (size - SMALLEST_BYTES) / STEP_BYTES;

    if (size < SMALLEST_BYTES || index >= CLASSES) {
        free(block);
        return;
    }
    *(void **)block = kept.first[index];
    kept.first[index] = block;
    kept.bytes += SMALLEST_BYTES + STEP_BYTES * index;
}

void recycle_release(void)
{
    for (int index = 0; index < CLASSES; index++) {
        for (void *block; (block = kept.first[index]); free(block))
            kept.first[index] = *(void **)block;
    }
    kept.bytes = 0;
}
