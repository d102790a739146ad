// A plug-in for qemu-aarch64 7.2 (plug-in API 1) that records what a program runs between two marks.
//
// A mark is lseek(MARK_FD, n, 0), which fails harmlessly: n > 0 starts trace n, and 0 ends it. Only the thread that set
// the mark is followed. FOLDER/n.trace holds the number of each block run, and FOLDER/blocks holds each block once, in
// the order of their numbers: its address (two words), its length, and its instructions. All are 32-bit words.
//
// Given sizes of L1 and L2, loads and stores also go through LRU caches with no prefetcher, which keep their contents
// from trace to trace. FOLDER/n.fills holds the bytes that L1 and L2 took in, on a line for each pair of sizes.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SYS_LSEEK = 62, MARK_FD = 41089, LOADS_AND_STORES = 3, LINE = 64, L1_WAYS = 4, L2_WAYS = 8, MOST_SIZES = 8 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *tb, void (*)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*)(uint64_t, unsigned, int64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_mem_cb(void *instruction, void (*)(unsigned, uint32_t, uint64_t, void *), int flags,
                                      int kinds, void *data);
size_t qemu_plugin_tb_n_insns(void *tb);
uint64_t qemu_plugin_tb_vaddr(void *tb);
void *qemu_plugin_tb_get_insn(void *tb, size_t index);
const void *qemu_plugin_insn_data(void *instruction);

int qemu_plugin_version = 1;

typedef struct {
    int32_t number;  // -1 until a trace meets it
    uint32_t address[2], length, words[];
} Block;

typedef struct {
    size_t sets, ways, fills;
    uint64_t *lines;  // each set from its latest line to its oldest
} Cache;

static char folder[4096];
static int open_trace, numbered_blocks;
static Cache l1[MOST_SIZES], l2[MOST_SIZES][MOST_SIZES];  // each L1 has an L2 of each size behind it
static int l1_count, l2_count;
static FILE *blocks;
static __thread FILE *trace;

static Cache empty_cache(size_t bytes, size_t ways) {
    return (Cache){bytes / LINE / ways, ways, 0, calloc(bytes / LINE, sizeof(uint64_t))};
}

static int holds(Cache *cache, uint64_t line) {
    uint64_t *set = cache->lines + line % cache->sets * cache->ways;
    size_t way = 0;
    while (way < cache->ways - 1 && set[way] != line) way++;
    if (!way) return 1;
    int hit = set[way] == line;
    memmove(set + 1, set, way * sizeof *set);
    set[0] = line;
    cache->fills += !hit;
    return hit;
}

static void touched(unsigned cpu, uint32_t kind, uint64_t address, void *data) {
    static uint64_t last_line;
    if (!trace || address / LINE == last_line) return;
    last_line = address / LINE;
    for (int i = 0; i < l1_count; i++)
        if (!holds(&l1[i], last_line))
            for (int j = 0; j < l2_count; j++) holds(&l2[i][j], last_line);
}

static FILE *create(const char *name, int number) {
    char path[2 * sizeof folder];
    int length = sprintf(path, "%s/", folder);
    sprintf(path + length, name, number);
    return fopen(path, "wb");
}

static void ran(unsigned cpu, void *data) {
    Block *block = data;
    if (!trace) return;
    if (block->number < 0) {
        block->number = numbered_blocks++;
        fwrite(block->address, 4, 3 + block->length, blocks);
    }
    fwrite_unlocked(&block->number, 4, 1, trace);
}

static void translated(uint64_t id, void *tb) {
    size_t length = qemu_plugin_tb_n_insns(tb);
    uint64_t address = qemu_plugin_tb_vaddr(tb);
    Block *block = malloc(sizeof(Block) + 4 * length);
    *block = (Block){-1, {address, address >> 32}, length};
    for (size_t i = 0; i < length; i++) {
        void *instruction = qemu_plugin_tb_get_insn(tb, i);
        memcpy(block->words + i, qemu_plugin_insn_data(instruction), 4);
        if (l1_count) qemu_plugin_register_vcpu_mem_cb(instruction, touched, 0, LOADS_AND_STORES, NULL);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(tb, ran, 0, block);
}

static void called(uint64_t id, unsigned cpu, int64_t number, uint64_t fd, uint64_t mark) {
    if (number != SYS_LSEEK || (int)fd != MARK_FD) return;
    if (trace) {
        fclose(trace);
        fflush(blocks);
        FILE *fills = create("%d.fills", open_trace);
        for (int i = 0; i < l1_count; i++) {
            for (int j = 0; j < l2_count; j++) {
                fprintf(fills, "%zu %zu\n", l1[i].fills * LINE, l2[i][j].fills * LINE);
                l2[i][j].fills = 0;
            }
            l1[i].fills = 0;
        }
        fclose(fills);
    }
    open_trace = mark;
    trace = mark ? create("%d.trace", mark) : NULL;
}

// The arguments are folder=FOLDER, and then any l1=BYTES and l2=BYTES.
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    if (argc < 1 || sscanf(argv[0], "folder=%4095[^\n]", folder) != 1) return 1;
    for (int at = 1; at < argc; at++) {
        size_t bytes;
        if (sscanf(argv[at], "l1=%zu", &bytes) == 1 && l1_count < MOST_SIZES) {
            l1[l1_count++] = empty_cache(bytes, L1_WAYS);
        } else if (sscanf(argv[at], "l2=%zu", &bytes) == 1 && l2_count < MOST_SIZES) {
            for (int i = 0; i < MOST_SIZES; i++) l2[i][l2_count] = empty_cache(bytes, L2_WAYS);
            l2_count++;
        } else {
            return 1;
        }
    }
    blocks = create("blocks", 0);
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
