/* Memory that is released all at once. */
#pragma once

#include <stddef.h>

/* A zeroed struct is an empty arena. */
struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups, *last_cleanups;
};

/* Returns zeroed memory. Aborts when the machine has none: every caller bounds what it asks for. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
/* The same, not zeroed, for what is filled at once. */
void *arena_take(struct arena *arena, size_t size);

/* Has arena_release call `release(object)`, latest first. */
void arena_defer(struct arena *arena, void (*release)(void *), void *object);
/* The same, but after all of those: for what any of them may point into. */
void arena_defer_last(struct arena *arena, void (*release)(void *), void *object);

/* Runs the cleanups and frees everything, which leaves the arena empty and usable. */
void arena_release(struct arena *arena);
