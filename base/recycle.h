/* An allocator for JSON values that keeps small freed blocks for the same thread's next ones. A page of 50 rows makes
 * thousands of them, far more than the C library's own cache holds. Its blocks are malloc's, so free takes them too. */
#pragma once

#include <stddef.h>

void *recycle_take(size_t size);
void recycle_give(void *block);
/* For a thread that ends before the program does. */
void recycle_release(void);
