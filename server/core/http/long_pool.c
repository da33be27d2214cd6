#include "server/core/http/long_pool.h"

#include "base/recycle.h"
#include "server/core/http/dispatch.h"
#include "server/core/http/transfer.h"
#include "server/core/http/wire.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_THREADS = 512, MAX_THREADS_EACH = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static struct exchange *running;
static int thread_count;
static atomic_bool is_winding_down;
static void (*on_finished)(struct exchange *x);

/* The threads share one connection. Each holds it except between wait_begin and wait_end. */
static pthread_mutex_t db_lock = PTHREAD_MUTEX_INITIALIZER;
static struct db *shared_db;
static _Thread_local bool is_long_thread, was_read_only;

void wait_begin(struct ctx *c)
{
    if (!is_long_thread)
        return;
    if (tx_is_open(c))
        abort();
    was_read_only = shared_db->is_read_only;
    db_set_read_only(c, false);
    c->db = NULL;
    pthread_mutex_unlock(&db_lock);
}

bool wait_end(struct ctx *c, bool ok)
{
    if (is_long_thread) {
        pthread_mutex_lock(&db_lock);
        c->db = shared_db;
        db_set_read_only(c, was_read_only);
    }
    return ok;
}

static void leave_list(const struct exchange *x)
{
    struct exchange **place = &running;

    pthread_mutex_lock(&lock);
    while (*place != x)
        place = &(*place)->next;
    *place = x->next;
    pthread_mutex_unlock(&lock);
}

static void *work(void *argument)
{
    struct exchange *x = argument;

    is_long_thread = true;
    pthread_mutex_lock(&db_lock);
    dispatch(shared_db, x);
    pthread_mutex_unlock(&db_lock);
    wire_finish(x);
    leave_list(x);
    on_finished(x);
    recycle_release();
    pthread_mutex_lock(&lock);
    thread_count--;
    pthread_cond_signal(&ended);
    pthread_mutex_unlock(&lock);
    return NULL;
}

void long_pool_start(struct db *db, void (*finished)(struct exchange *x))
{
    shared_db = db;
    on_finished = finished;
}

static bool start_thread(struct exchange *x)
{
    pthread_t thread;
    int own = 0;

    for (const struct exchange *other = running; other; other = other->next)
        own += other->sender == x->sender;
    if (own >= MAX_THREADS_EACH)
        return fail(&x->memory, E_THROTTLED,
                    "You have %d transfers, terminals and looks at files under way. Try again when one has ended.",
                    own);
    if (thread_count >= MAX_THREADS || is_winding_down || pthread_create(&thread, NULL, work, x) != 0)
        return fail(&x->memory, E_UNAVAILABLE, "The portal is too busy. Try again in a moment.");
    pthread_detach(thread);
    thread_count++;
    x->next = running;
    running = x;
    return true;
}

bool long_pool_submit(struct exchange *x)
{
    pthread_mutex_lock(&lock);
    bool is_started = start_thread(x);
    pthread_mutex_unlock(&lock);
    return is_started;
}

void long_pool_wind_down(void)
{
    is_winding_down = true;
}

bool long_pool_is_winding_down(void)
{
    return is_winding_down;
}

void long_pool_stop(void)
{
    long_pool_wind_down();
    pthread_mutex_lock(&lock);
    while (thread_count)
        pthread_cond_wait(&ended, &lock);
    pthread_mutex_unlock(&lock);
}
