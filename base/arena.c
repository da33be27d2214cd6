#include "base/arena.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

/* Under ASan each allocation is a block of its own, or overflows would hide inside the blocks. */
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 0, ALIGNMENT = 1 };
#else
enum { BLOCK_BYTES = 16 * 1024, ALIGNMENT = alignof(max_align_t) };
#endif

struct arena_block {
    struct arena_block *next;
    size_t size, used;
    alignas(max_align_t) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *);
    void *object;
};

/* By default glibc gives a request's memory back to the kernel after each one, and once it has seen a large block, such
 * as a password's hash needs, it keeps those. The other way round is both faster and smaller. It would also
 * make eight heaps for each core, and each would grow to what the largest request needs. */
__attribute__((constructor)) static void tune_malloc(void)
{
    mallopt(M_TRIM_THRESHOLD, 512 * 1024);
    mallopt(M_MMAP_THRESHOLD, 256 * 1024);
    mallopt(M_ARENA_MAX, 4);
}

static struct arena_block *add_block(struct arena_block **place, size_t size)
{
    struct arena_block *block = malloc(sizeof *block + size);

    if (!block)
        abort();
    *block = (struct arena_block){.next = *place, .size = size};
    *place = block;
    return block;
}

void *arena_take(struct arena *arena, size_t size)
{
    struct arena_block *block = arena->blocks;

    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > BLOCK_BYTES / 4)
        block = add_block(block ? &block->next : &arena->blocks, size); /* behind the one being filled */
    else if (!block || block->size - block->used < size)
        block = add_block(&arena->blocks, block ? BLOCK_BYTES : BLOCK_BYTES / 4); /* many arenas stay small */
    block->used += size;
    return block->bytes + block->used - size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

void arena_defer(struct arena *arena, void (*release)(void *), void *object)
{
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);

    *cleanup = (struct arena_cleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
}

void arena_defer_last(struct arena *arena, void (*release)(void *), void *object)
{
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);

    *cleanup = (struct arena_cleanup){arena->last_cleanups, release, object};
    arena->last_cleanups = cleanup;
}

void arena_release(struct arena *arena)
{
    for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->object);
    for (struct arena_cleanup *cleanup = arena->last_cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->object);
    arena->cleanups = arena->last_cleanups = NULL;
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->next;
        free(block);
    }
}
