#include "server/core/http/pools.h"

#include "base/crypto.h"
#include "server/core/http/dispatch.h"
#include "server/core/http/long_pool.h"
#include "server/core/http/refresh.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_THREADS = 8, KNOWN_SETS = 8192, KNOWN_WAYS = 4, SENDER_BUCKETS = 1024, LOW_PRIORITY = 15 };

struct thread {
    pthread_t id;
    struct db *db;
    struct queue *queue;
    uint64_t sender; /* of the exchange that it is answering, or 0 */
};

static struct queue {
    int thread_count, max_waiting, max_waiting_each;
    int waiting, started;
    int waiting_by_bucket[SENDER_BUCKETS]; /* senders share them, so each has at most that many */
    struct exchange *first, *last;
    pthread_cond_t filled;
    struct thread threads[MAX_THREADS];
} queues[POOL_COUNT] = {
    [QUICK] = {4, 1024, 64, .filled = PTHREAD_COND_INITIALIZER},
    [SEARCHES] = {2, 256, 64, .filled = PTHREAD_COND_INITIALIZER},
    [REFRESHES] = {2, 4096, 64, .filled = PTHREAD_COND_INITIALIZER}, /* one change can bring every open tab */
    [WAITS] = {8, 256, 64, .filled = PTHREAD_COND_INITIALIZER},
    [HASHES] = {1, 64, 16, .filled = PTHREAD_COND_INITIALIZER},
    [OUTSIDE] = {4, 64, 16, .filled = PTHREAD_COND_INITIALIZER},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_stopping;
static void (*on_finished)(struct exchange *x);

/* Whose cookie or token each was when it was last seen. The loop must know that without the database. */
static struct known_credential {
    uint64_t credential;
    int64_t person_id;
} known[KNOWN_SETS][KNOWN_WAYS];

static uint64_t digest_of(const char *text)
{
    return crypto_short_hash(bytes_of(text)) | UINT64_C(1) << 63; /* no person's id */
}

/* A person, however many tokens they have; or else an address. */
static uint64_t sender_of(struct exchange *x)
{
    const char *secret = x->is_api ? exchange_header(x, "authorization") : exchange_cookie(x, "session");

    x->credential = secret ? digest_of(secret) : 0;
    const struct known_credential *set = known[x->credential % KNOWN_SETS];
    for (int way = 0; secret && way < KNOWN_WAYS; way++)
        if (set[way].credential == x->credential)
            return (uint64_t)set[way].person_id;
    return digest_of(CONCAT(&x->memory, exchange_client(x), secret ? " with a secret" : ""));
}

static bool may_start(const struct queue *queue, const struct exchange *x)
{
    int running = 0;

    for (int i = 0; i < queue->thread_count; i++)
        running += queue->threads[i].sender == x->sender;
    return !running || running < queue->thread_count / 2;
}

static struct exchange *remove_first_ready(struct queue *queue)
{
    for (struct exchange *x = queue->first, *before = NULL; x; before = x, x = x->next) {
        if (may_start(queue, x)) {
            *(before ? &before->next : &queue->first) = x->next;
            if (queue->last == x)
                queue->last = before;
            queue->waiting--;
            queue->waiting_by_bucket[x->sender % SENDER_BUCKETS]--;
            return x;
        }
    }
    return NULL;
}

static struct exchange *take(struct thread *thread)
{
    struct exchange *x;

    pthread_mutex_lock(&lock);
    thread->sender = 0;
    while (!(x = remove_first_ready(thread->queue)) && !is_stopping)
        pthread_cond_wait(&thread->queue->filled, &lock);
    thread->sender = x ? x->sender : 0;
    if (thread->queue->first) /* what waited for this thread's last sender may start now */
        pthread_cond_signal(&thread->queue->filled);
    pthread_mutex_unlock(&lock);
    return x;
}

/* It replaces its own entry, or else the oldest. */
static void remember_sender(const struct exchange *x)
{
    struct known_credential *set = known[x->credential % KNOWN_SETS];
    size_t way = 0;

    if (!x->credential || !x->person_id || x->sender == (uint64_t)x->person_id)
        return;
    pthread_mutex_lock(&lock);
    while (way < KNOWN_WAYS - 1 && set[way].credential != x->credential)
        way++;
    memmove(set + 1, set, way * sizeof *set);
    *set = (struct known_credential){x->credential, x->person_id};
    pthread_mutex_unlock(&lock);
}

static void finish(struct exchange *x)
{
    remember_sender(x);
    on_finished(x);
}

static bool is_low_priority(const struct queue *queue)
{
    return queue == &queues[SEARCHES] || queue == &queues[REFRESHES];
}

static void *work(void *argument)
{
    struct thread *thread = argument;

    if (is_low_priority(thread->queue))
        (void)setpriority(PRIO_PROCESS, (id_t)gettid(), LOW_PRIORITY);
    for (struct exchange *x; (x = take(thread));) {
        (x->stream.next ? dispatch_next_part : dispatch)(thread->db, x);
        finish(x);
    }
    return NULL;
}

bool pools_start(struct ctx *c, bool (*connect)(struct ctx *c), void (*finished)(struct exchange *x))
{
    on_finished = finished;
    for (struct queue *queue = queues; queue < queues + POOL_COUNT; queue++) {
        for (; queue->started < queue->thread_count; queue->started++) {
            struct thread *thread = &queue->threads[queue->started];

            if (!connect(c) || (queue == &queues[QUICK] && !db_enlarge_cache(c)))
                return false;
            if (queue == &queues[QUICK] || is_low_priority(queue))
                db_keep_pages(c);
            thread->db = c->db;
            thread->queue = queue;
            if (pthread_create(&thread->id, NULL, work, thread) != 0)
                return fail(c, E_INTERNAL, "Cannot start a thread.");
        }
    }
    if (!connect(c))
        return false;
    long_pool_start(c->db, finish);
    return true;
}

static bool check_room(const struct queue *queue, struct exchange *x)
{
    /* Open pages try again by themselves, so they leave room for what people do. */
    int room = queue != &queues[REFRESHES] && is_refresh(x) ? queue->max_waiting / 2 : queue->max_waiting;
    int own = 0;

    if (queue->waiting_by_bucket[x->sender % SENDER_BUCKETS] >= queue->max_waiting_each)
        for (const struct exchange *other = queue->first; other; other = other->next)
            own += other->sender == x->sender;
    if (own >= queue->max_waiting_each)
        return fail(&x->memory, E_THROTTLED, "You have %d requests waiting already. Send more when those are answered.",
                    own);
    return queue->waiting < room || fail(&x->memory, E_UNAVAILABLE, "The portal is too busy. Try again in a moment.");
}

bool pools_submit(struct exchange *x)
{
    struct queue *queue = &queues[x->pool];

    pthread_mutex_lock(&lock);
    x->sender = sender_of(x);
    if (queue == &queues[LONG]) {
        pthread_mutex_unlock(&lock);
        return long_pool_submit(x);
    }
    bool has_room = x->stream.next || check_room(queue, x);
    if (has_room) {
        *(queue->first ? &queue->last->next : &queue->first) = x;
        queue->last = x;
        x->next = NULL;
        queue->waiting++;
        queue->waiting_by_bucket[x->sender % SENDER_BUCKETS]++;
        pthread_cond_signal(&queue->filled);
    }
    pthread_mutex_unlock(&lock);
    return has_room;
}

void pools_stop(void)
{
    long_pool_stop();
    pthread_mutex_lock(&lock);
    is_stopping = true;
    for (int pool = 0; pool < POOL_COUNT; pool++)
        pthread_cond_broadcast(&queues[pool].filled);
    pthread_mutex_unlock(&lock);
    for (struct queue *queue = queues; queue < queues + POOL_COUNT; queue++)
        while (queue->started > 0)
            pthread_join(queue->threads[--queue->started].id, NULL);
}
