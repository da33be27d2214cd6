#include "base/worker.h"

#include "base/clock.h"
#include "base/log.h"

#include <stdlib.h>

static void do_round(struct worker *worker)
{
    struct ctx c = {.db = worker->db};

    if (!worker->round(&c, worker->state))
        log_error("%s", c.error.message);
    ctx_close(&c);
}

static void *run(void *argument)
{
    struct worker *worker = argument;

    pthread_mutex_lock(&worker->lock);
    while (worker->is_running) {
        worker->is_woken = false;
        worker->rounds_begun++;
        pthread_mutex_unlock(&worker->lock);
        do_round(worker);
        pthread_mutex_lock(&worker->lock);
        worker->rounds_done++;
        pthread_cond_broadcast(&worker->changed);

        int64_t deadline_ms = clock_monotonic_ms() + worker->period_ms;
        while (worker->is_running && !worker->is_woken && clock_wait(&worker->changed, &worker->lock, deadline_ms))
            continue;
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

void worker_start(struct worker *worker, struct db *db)
{
    pthread_mutex_lock(&worker->lock);
    worker->db = db;
    worker->is_running = true;
    if (pthread_create(&worker->thread, NULL, run, worker) != 0)
        abort();
    pthread_mutex_unlock(&worker->lock);
}

void worker_wake(struct worker *worker)
{
    worker_await_round(worker, 0);
}

void worker_await_round(struct worker *worker, int timeout_ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + timeout_ms;

    pthread_mutex_lock(&worker->lock);
    uint64_t wanted = worker->rounds_begun + 1;
    worker->is_woken = true;
    pthread_cond_broadcast(&worker->changed);
    while (timeout_ms && worker->is_running && worker->rounds_done < wanted
           && clock_wait(&worker->changed, &worker->lock, deadline_ms))
        continue;
    pthread_mutex_unlock(&worker->lock);
}

void worker_stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool was_running = worker->is_running;
    worker->is_running = false;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (was_running)
        pthread_join(worker->thread, NULL);
}
