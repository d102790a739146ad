/* What example.c needs besides the bundle: data, threads, the comparison and a clock. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "layer.h"

enum { MOST_THREADS = 256, MOST_BUFFERS = 16384, SAMPLES = 15 };
typedef enum { INT8, UINT8, INT32, UINT32, FLOAT16, FLOAT32 } element;
static const size_t element_bytes[] = {1, 1, 4, 4, 2, 4};

typedef struct { size_t place; double value, tolerance; } spot;

typedef struct {
    const char *name;
    const char *(*range)(const void *call, void *scratch, size_t begin, size_t end);
    const void *call;
    size_t window;
    int threads;
    void *result;
    element type;
    size_t multi, m, n, k;
    size_t checked_rows; /* evenly spaced; they must give the checksum or, if a step is approximate, the spots */
    uint32_t checksum;
    const spot *spots;
    size_t spot_count;
} trial;

static int asked_threads, right, wrong;
static bool checks_cpu = true, takes_times = true;
static void *buffers[MOST_BUFFERS];
static size_t buffer_count;

static void require(const char *error) {
    if (!error) return;
    printf("error: %s\n", error);
    exit(1);
}

static void read_options(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--no-timing")) takes_times = false;
        else if (!strcmp(argv[i], "--no-cpu-check")) checks_cpu = false;
        else if (strcmp(argv[i], "--threads") || ++i == argc || (asked_threads = atoi(argv[i])) < 1 || asked_threads > MOST_THREADS)
            require("the options are --threads N (1 to 256), --no-timing and --no-cpu-check");
    }
}

static void *allocate(size_t bytes) {
    const size_t unit = LAYER_ALIGNMENT;
    if (buffer_count == MOST_BUFFERS || posix_memalign(&buffers[buffer_count], unit, bytes)) require("out of memory");
    return buffers[buffer_count++];
}

static void release_all(void) {
    while (buffer_count) free(buffers[--buffer_count]);
}

static uint32_t mixed(uint32_t x) {
    x *= 0x9E3779B1u;
    x = (x ^ x >> 15) * 0x85EBCA77u;
    return x ^ x >> 13;
}

/* Each element is (low + a number below span) * unit. A seed of 0 counts upwards. */
static void *filled(element type, size_t count, uint32_t seed, int32_t low, uint32_t span, float unit) {
    void *array = allocate(count * element_bytes[type]);
    for (size_t i = 0; i < count; i++) {
        const int32_t value = low + (int32_t)(seed ? (mixed((uint32_t)i + (seed << 24)) >> 16) * span >> 16 : i % span);
        if (type == FLOAT32) ((float *)array)[i] = (float)value * unit;
        else if (type == FLOAT16) ((uint16_t *)array)[i] = (uint16_t)value;
        else if (type <= UINT8) ((uint8_t *)array)[i] = (uint8_t)value;
        else ((int32_t *)array)[i] = value;
    }
    return array;
}

/* `place` counts through the checked rows. */
static uint32_t bits_at(const trial *t, size_t place) {
    const size_t row = place / t->n, gaps = t->checked_rows > 1 ? t->checked_rows - 1 : 1;
    const size_t at = (row / t->checked_rows * t->m + row % t->checked_rows * (t->m - 1) / gaps) * t->n + place % t->n;
    uint32_t bits = 0;
    memcpy(&bits, (const char *)t->result + at * element_bytes[t->type], element_bytes[t->type]);
    return bits;
}

static double value_of(element type, uint32_t bits) {
    float real;
    if (type < FLOAT16) return type == INT8 ? (int8_t)bits : type == INT32 ? (int32_t)bits : (double)bits;
    if (type == FLOAT16) bits = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13;
    memcpy(&real, &bits, sizeof real);
    return type == FLOAT16 ? real * 0x1p112 : real;
}

static bool is_right(const trial *t) {
    for (size_t i = 0; i < t->spot_count; i++) {
        const double error = value_of(t->type, bits_at(t, t->spots[i].place)) - t->spots[i].value;
        if (!(error <= t->spots[i].tolerance && -error <= t->spots[i].tolerance)) return false;
    }
    uint32_t sum = 0;
    for (size_t place = 0; !t->spots && place < t->multi * t->checked_rows * t->n; place++) {
        const uint32_t bits = bits_at(t, place);
        const bool is_nan = t->type == FLOAT32 ? bits << 1 > 0xFF000000u : t->type == FLOAT16 && (bits & 0x7FFF) > 0x7C00;
        sum += (is_nan ? 1 : bits) * (mixed((uint32_t)place) | 1);
    }
    return sum == t->checksum;
}

/* Each thread takes one stretch of the window. */
typedef struct { const trial *trial; size_t begin, end; void *scratch; } share;

static void run_share(const share *own) { require(own->trial->range(own->trial->call, own->scratch, own->begin, own->end)); }

static atomic_int started_rounds, unfinished; /* a negative round sends the helpers home */

static void *help(void *own) {
    for (int round = 0, now; (now = atomic_load(&started_rounds)) >= 0;) {
        if (now == round) {
            sched_yield();
            continue;
        }
        round = now;
        run_share(own);
        atomic_fetch_sub(&unfinished, 1);
    }
    return NULL;
}

static void run_shares(const share *shares, int count) {
    atomic_store(&unfinished, count - 1);
    atomic_fetch_add(&started_rounds, 1);
    run_share(shares);
    while (atomic_load(&unfinished)) sched_yield();
}

static double seconds_for(const share *shares, int count, int calls) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < calls; i++) run_shares(shares, count);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}

static double median_seconds(const share *shares, int count) {
    double sorted[SAMPLES];
    int calls = 1;
    while (calls < 1 << 20 && seconds_for(shares, count, calls) < 2e-3) calls *= 2;
    for (int i = 0; i < SAMPLES; i++) {
        const double seconds = seconds_for(shares, count, calls) / calls;
        int place = i;
        for (; place > 0 && sorted[place - 1] > seconds; place--) sorted[place] = sorted[place - 1];
        sorted[place] = seconds;
    }
    return sorted[SAMPLES / 2];
}

static void exercise(const trial *t) {
    share shares[MOST_THREADS];
    const long cores = sysconf(_SC_NPROCESSORS_ONLN), most = cores < 1 ? 1 : cores < MOST_THREADS ? cores : MOST_THREADS;
    const int count = asked_threads ? asked_threads : t->threads < most ? t->threads : (int)most;
    for (int i = 0; i < count; i++)
        shares[i] = (share){t, t->window * i / count, t->window * (i + 1) / count, allocate(LAYER_SCRATCH_BYTES)};
    memset(t->result, 0x55, t->multi * t->m * t->n * element_bytes[t->type]);
    pthread_t helpers[MOST_THREADS];
    atomic_store(&started_rounds, 0);
    for (int i = 1; i < count; i++)
        if (pthread_create(&helpers[i], NULL, help, &shares[i])) require("cannot start a thread");
    run_shares(shares, count);
    const bool passed = is_right(t);
    ++*(passed ? &right : &wrong);
    printf("%-24s m=%-5d %s", t->name, (int)t->m, passed ? "right" : "WRONG");
    if (passed && takes_times) {
        const double seconds = median_seconds(shares, count);
        printf("  %10.1f us", 1e6 * seconds);
        if (t->k) printf("  %7.1f GOP/s", 2e-9 * t->multi * t->m * t->n * t->k / seconds);
        printf("  %d %s, warm", count, count == 1 ? "thread" : "threads");
    }
    printf("\n");
    atomic_store(&started_rounds, -1);
    for (int i = 1; i < count; i++) pthread_join(helpers[i], NULL);
}
