/* The threads that look for people who should be shut out and are not. */
#pragma once

#include "base/config.h"
#include "base/worker.h"

/* Cancels a job that has started although its owner is blocked. */
extern struct worker block_watcher;

/* Suspends whoever the site's directory has locked, expired or deleted, and resumes them when that is undone. */
extern struct worker directory_watcher;
extern const struct setting directory_watcher_settings[];
