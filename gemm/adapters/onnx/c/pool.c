/* ONNX Runtime does not say how many threads its pool has. So the window is cut into shares, and a thread that has done
 * its own share goes on with what is left of the others.
 *
 * A node that no other thread has ever helped takes the plans for one thread, which read the weights only once. It
 * still offers the pool a task in each run, so it learns of helpers that were busy before. No plan changes a result.
 */
#include "pool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "buffers.h"

enum { MOST_SHARES = 64, CACHE_LINE = 128 };

typedef struct {
    _Alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
} share;

typedef struct {
    const bundle *bundle;
    const work *work;
    size_t count, stride; /* of the shares, and the items that one claim takes */
    pthread_t caller;
    atomic_bool helped;
    const char *_Atomic error;
    share shares[MOST_SHARES];
} team;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static void take_part(void *shared, size_t own) {
    team *const all = shared;
    const kernel *const code = &all->bundle->kernels[all->work->call->op];
    if (!pthread_equal(pthread_self(), all->caller)) atomic_store_explicit(&all->helped, true, memory_order_relaxed);
    void *scratch = NULL;
    for (size_t i = 0; i < all->count; i++) {
        share *const from = &all->shares[(own + i) % all->count];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            const size_t item = atomic_fetch_add_explicit(&from->next, all->stride, memory_order_relaxed);
            if (item >= from->end) break;
            const bool continues = scratch;
            if (!continues) scratch = borrow_scratch(all->bundle);
            const char *const error = scratch ? code->run_range(all->work, scratch, item, item + all->stride, continues)
                                              : "there is no memory for scratch";
            if (error) all->error = error;
        }
    }
    if (scratch) return_scratch(scratch);
}

OrtStatus *run_on_pool(const OrtKernelContext *context, const bundle *chosen, work *job, _Atomic pool_state *pool) {
    const kernel *const code = &chosen->kernels[job->call->op];
    int threads;
    size_t window = code->window(job, &threads);
    const size_t tasks = least(least(window, (size_t)threads), MOST_SHARES);
    pool_state known = atomic_load_explicit(pool, memory_order_relaxed);
    if ((job->alone = tasks == 1 || known == POOL_NEVER_HELPED)) window = code->window(job, &threads);

    team all; /* an initializer would clear all the shares */
    all.bundle = chosen, all.work = job, all.caller = pthread_self();
    all.count = job->alone ? 1 : tasks, all.stride = job->alone ? window : 1;
    atomic_init(&all.helped, false);
    atomic_init(&all.error, NULL);
    for (size_t i = 0; i < all.count; i++) {
        atomic_init(&all.shares[i].next, window * i / all.count);
        all.shares[i].end = window * (i + 1) / all.count;
    }
    if (tasks == 1) {
        take_part(&all, 0);
    } else {
        ORT_TRY(ort->KernelContext_ParallelFor(context, take_part, job->alone ? 2 : tasks, 0, &all));
        if (all.helped && known != POOL_HELPS) *pool = POOL_HELPS;
        if (!all.helped && known == POOL_UNKNOWN) atomic_compare_exchange_strong(pool, &known, POOL_NEVER_HELPED);
    }
    return all.error ? refusal("%s", all.error) : NULL;
}
