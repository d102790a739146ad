/* ONNX Runtime does not say how many threads its pool has. So the window is cut into shares, and a thread that has done
 * its own share goes on with what is left of the others. With one thread, that is the whole window in order. */
#include "pool.h"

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
    size_t count;
    const char *_Atomic error;
    share shares[MOST_SHARES];
} team;

static const char NO_SCRATCH[] = "there is no memory for scratch";

static const kernel *kernel_of(const bundle *chosen, const work *job) { return &chosen->kernels[job->call->op]; }

static void take_part(void *shared, size_t own) {
    team *const all = shared;
    void *scratch = NULL;
    for (size_t i = 0; i < all->count; i++) {
        share *const from = &all->shares[(own + i) % all->count];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            const size_t item = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
            if (item >= from->end) break;
            const bool continues = scratch;
            if (!continues) scratch = borrow_scratch(all->bundle);
            const char *const error =
                scratch ? kernel_of(all->bundle, all->work)->run_range(all->work, scratch, item, item + 1, continues) : NO_SCRATCH;
            if (error) all->error = error;
        }
    }
    if (scratch) return_scratch(scratch);
}

static const char *run_alone(const bundle *chosen, const work *job, size_t window) {
    void *const scratch = borrow_scratch(chosen);
    if (!scratch) return NO_SCRATCH;
    const char *const error = kernel_of(chosen, job)->run_range(job, scratch, 0, window, false);
    return_scratch(scratch);
    return error;
}

OrtStatus *run_on_pool(const OrtKernelContext *context, const bundle *chosen, const work *job) {
    int threads;
    const size_t window = kernel_of(chosen, job)->window(job, &threads);
    size_t count = window < (size_t)threads ? window : (size_t)threads;
    count = count < MOST_SHARES ? count : MOST_SHARES;
    const char *error;
    if (count > 1) {
        team all; /* an initializer would clear all the shares */
        all.bundle = chosen, all.work = job, all.count = count;
        atomic_init(&all.error, NULL);
        for (size_t i = 0; i < count; i++) {
            atomic_init(&all.shares[i].next, window * i / count);
            all.shares[i].end = window * (i + 1) / count;
        }
        ORT_TRY(ort->KernelContext_ParallelFor(context, take_part, count, 0, &all));
        error = all.error;
    } else {
        error = run_alone(chosen, job, window);
    }
    return error ? refusal("%s", error) : NULL;
}
