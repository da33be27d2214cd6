#include "server/http/pools.h"

#include "server/http/dispatch.h"

#include <pthread.h>

enum { MAX_THREADS = 8 };

struct thread {
    pthread_t id;
    struct db *db;
    struct queue *queue;
};

static struct queue {
    int thread_count, max_waiting;
    int waiting, started;
    struct exchange *first, *last;
    pthread_cond_t filled;
    struct thread threads[MAX_THREADS];
} queues[POOL_COUNT] = {
    [QUICK] = {4, 1024, .filled = PTHREAD_COND_INITIALIZER},
    [WAITS] = {8, 64, .filled = PTHREAD_COND_INITIALIZER},
    [HASHES] = {1, 64, .filled = PTHREAD_COND_INITIALIZER},
    [OUTSIDE] = {4, 64, .filled = PTHREAD_COND_INITIALIZER},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_stopping;
static void (*on_finished)(struct exchange *x);

static struct exchange *take(struct queue *queue)
{
    pthread_mutex_lock(&lock);
    while (!queue->first && !is_stopping)
        pthread_cond_wait(&queue->filled, &lock);
    struct exchange *x = queue->first;
    if (x) {
        queue->first = x->next;
        queue->waiting--;
    }
    pthread_mutex_unlock(&lock);
    return x;
}

static void *work(void *argument)
{
    const struct thread *thread = argument;

    for (struct exchange *x; (x = take(thread->queue));) {
        (x->stream.next ? dispatch_next_part : dispatch)(thread->db, x);
        on_finished(x);
    }
    return NULL;
}

bool pools_start(struct ctx *c, bool (*connect)(struct ctx *c), void (*finished)(struct exchange *x))
{
    on_finished = finished;
    for (struct queue *queue = queues; queue < queues + POOL_COUNT; queue++) {
        for (; queue->started < queue->thread_count; queue->started++) {
            struct thread *thread = &queue->threads[queue->started];

            if (!connect(c))
                return false;
            *thread = (struct thread){.db = c->db, .queue = queue};
            if (pthread_create(&thread->id, NULL, work, thread) != 0)
                return fail(c, E_INTERNAL, "Cannot start a thread.");
        }
    }
    return true;
}

bool pools_submit(struct exchange *x)
{
    struct queue *queue = &queues[x->route ? x->route->pool : QUICK];

    pthread_mutex_lock(&lock);
    bool has_room = queue->waiting < queue->max_waiting || x->stream.next;
    if (has_room) {
        *(queue->first ? &queue->last->next : &queue->first) = x;
        queue->last = x;
        x->next = NULL;
        queue->waiting++;
        pthread_cond_signal(&queue->filled);
    }
    pthread_mutex_unlock(&lock);
    return has_room;
}

void pools_stop(void)
{
    pthread_mutex_lock(&lock);
    is_stopping = true;
    for (int pool = 0; pool < POOL_COUNT; pool++)
        pthread_cond_broadcast(&queues[pool].filled);
    pthread_mutex_unlock(&lock);
    for (struct queue *queue = queues; queue < queues + POOL_COUNT; queue++)
        while (queue->started > 0)
            pthread_join(queue->threads[--queue->started].id, NULL);
}
