#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include "buffers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, SHELVES = 256, CACHE_LINE = 128 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t holders;
static struct {
    unsigned char *mapping, *next;
    size_t mapped_bytes;
    const void **of_call;
} weights;

/* Each thread has a shelf of its own, as far as they go round, so that its scratch stays in its cache. */
static struct { _Alignas(CACHE_LINE) void *_Atomic scratch; } shelves[SHELVES];
static atomic_uint threads_seen;
static _Thread_local unsigned thread_number;

static uintptr_t round_up(uintptr_t value, uintptr_t step) { return (value + step - 1) / step * step; }

/* One mapping for all the calls, so that small matrices also lie in huge pages. */
static bool reserve_weights(const bundle *chosen) {
    size_t bytes = 0;
    for (size_t i = 0; i < model.call_count; i++) bytes += chosen->kernels[model.calls[i].op].packed_bytes;
    weights.mapped_bytes = bytes + HUGE_PAGE;
    weights.mapping = mmap(NULL, weights.mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (weights.mapping == MAP_FAILED) return false;
    if (!(weights.of_call = calloc(model.call_count, sizeof *weights.of_call))) {
        munmap(weights.mapping, weights.mapped_bytes);
        return false;
    }
    weights.next = (unsigned char *)round_up((uintptr_t)weights.mapping, HUGE_PAGE);
#ifdef MADV_HUGEPAGE
    madvise(weights.next, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return true;
}

/* The unpacked weights are read-only pages of the library's file, so the system can read them again if need be. */
static void drop_unpacked_weights(void) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = (uintptr_t)stored_arrays;
    const uintptr_t first = round_up(start, page), end = (start + model.packing_bytes) / page * page;
    if (first < end) madvise((void *)first, end - first, MADV_DONTNEED);
}

static const char *pack_once(const bundle *chosen, size_t call) {
    if (weights.of_call[call]) return NULL;
    const kernel *const code = &chosen->kernels[model.calls[call].op];
    const char *const error = code->pack(weights.next, &model.calls[call]);
    drop_unpacked_weights();
    if (!error) weights.of_call[call] = weights.next, weights.next += code->packed_bytes;
    return error;
}

const char *hold_weights(const bundle *chosen, size_t call, const void **packed) {
    pthread_mutex_lock(&lock);
    if (!holders && !reserve_weights(chosen)) {
        pthread_mutex_unlock(&lock);
        return "there is no memory for the packed weights";
    }
    holders++;
    const char *const error = pack_once(chosen, call);
    *packed = weights.of_call[call];
    pthread_mutex_unlock(&lock);
    if (error) release_weights();
    return error;
}

void release_weights(void) {
    pthread_mutex_lock(&lock);
    if (!--holders) {
        munmap(weights.mapping, weights.mapped_bytes);
        free(weights.of_call);
        for (size_t i = 0; i < SHELVES; i++) free(atomic_exchange(&shelves[i].scratch, NULL));
    }
    pthread_mutex_unlock(&lock);
}

static void *_Atomic *own_shelf(void) {
    if (!thread_number) thread_number = atomic_fetch_add(&threads_seen, 1) + 1;
    return &shelves[thread_number % SHELVES].scratch;
}

void *borrow_scratch(const bundle *chosen) {
    void *scratch = atomic_exchange(own_shelf(), NULL);
    /* A server that starts a thread for each request reuses what the ended ones left. */
    for (size_t i = 0; !scratch && i < SHELVES; i++) scratch = atomic_exchange(&shelves[i].scratch, NULL);
    if (!scratch && posix_memalign(&scratch, model.alignment, chosen->scratch_bytes)) return NULL;
    return scratch;
}

void return_scratch(void *scratch) { free(atomic_exchange(own_shelf(), scratch)); }
