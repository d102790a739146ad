/* Makes one process see an x86 CPU without VNNI and AMX, so that MLAS runs its kernels for such CPUs. With
 * -DHIDE_AVX512 it hides AVX-512 too. It needs Linux, and `cpuid_fault` among the flags in /proc/cpuinfo.
 *
 *     cc -O2 -shared -fPIC -DHIDE_AVX512 bench/hide_vnni.c -o hide.so
 *     LD_PRELOAD=./hide.so GEMMTUNE_ISA=avx2 LLAMA_CPP_PREFIX=AVX2_BUILD python -m bench.block_peers
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { FEATURE_LEAF = 7, CPUID_BYTES = 2 };

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer_cpuid(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (info->si_code != SI_KERNEL || code[0] != 0x0F || code[1] != 0xA2) { /* a real fault, which now comes again */
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == FEATURE_LEAF && subleaf == 0) {
        c &= ~bit_AVX512VNNI;
        d &= ~(bit_AMX_TILE | bit_AMX_INT8);
#ifdef HIDE_AVX512
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
#endif
    } else if (leaf == FEATURE_LEAF && subleaf == 1) { /* AVX-VNNI and later additions */
        a = d = 0;
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += CPUID_BYTES;
}

__attribute__((constructor)) static void trap_cpuid(void) {
    struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) || allow_cpuid(0)) {
        perror("cannot trap cpuid");
        exit(1);
    }
}
