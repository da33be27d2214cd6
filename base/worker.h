/* A background thread that does a round of work, then rests until it is woken or its period is over. */
#pragma once

#include "base/ctx.h"

#include <pthread.h>

/* Define one with WORKER. */
struct worker {
    /* Gets a fresh context each round. Its error is logged. If there is more to do at once, it calls worker_wake. */
    bool (*round)(struct ctx *c, void *state);
    void *state;
    int period_ms;

    struct db *db;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_running, is_woken;
    uint64_t rounds_begun, rounds_done;
};

#define WORKER(...)                                                                                                    \
    {                                                                                                                  \
        __VA_ARGS__, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER                            \
    }

/* `db` becomes the connection of each round's context. */
void worker_start(struct worker *worker, struct db *db);
/* Harmless when the worker is not running. */
void worker_wake(struct worker *worker);
/* Wakes it, and waits at most `timeout_ms` for the end of a round that began after this call. */
void worker_await_round(struct worker *worker, int timeout_ms);
/* Waits for the round in progress. */
void worker_stop(struct worker *worker);
