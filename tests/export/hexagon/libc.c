/* Debian has neither a C library nor the compiler's run-time library for Hexagon, so the tests bring their own. */
#include "libc.h"

#include <stdarg.h>

__asm__(".globl _start\n_start:\n r0 = memw(r29)\n r1 = add(r29, #4)\n call main\n call exit");

static long system_call(long number, long first, long second, long third) {
    register long r6 __asm__("r6") = number, r0 __asm__("r0") = first, r1 __asm__("r1") = second, r2 __asm__("r2") = third;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2) : "memory");
    return r0;
}

long read(int file, void *to, size_t count) { return system_call(63, file, (long)to, count); }
long write(int file, const void *from, size_t count) { return system_call(64, file, (long)from, count); }
int clock_gettime(int clock, struct timespec *time) { return system_call(113, clock, (long)time, 0); }

void exit(int status) {
    for (;;) system_call(94, status, 0, 0);
}

int posix_memalign(void **result, size_t alignment, size_t count) {
    static char heap[64 << 20], *next = heap;
    char *start = next + (-(uintptr_t)next & (alignment - 1));
    if (start + count > heap + sizeof heap) return 12;
    *result = start, next = start + count;
    return 0;
}

void free(void *pointer) { (void)pointer; }

void *memcpy(void *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t count) {
    for (size_t i = 0; i < count; i++) ((char *)to)[i] = (char)byte;
    return to;
}

int strcmp(const char *left, const char *right) {
    while (*left && *left == *right) left++, right++;
    return *left - *right;
}

int atoi(const char *text) {
    int number = 0;
    while ('0' <= *text && *text <= '9') number = 10 * number + *text++ - '0';
    return number;
}

static void put_number(unsigned number) {
    if (number > 9) put_number(number / 10);
    write(1, &"0123456789"[number % 10], 1);
}

/* %s, %d and the whole part of %f, with no padding. */
int printf(const char *format, ...) {
    va_list values;
    va_start(values, format);
    for (; *format; format++) {
        if (*format != '%') {
            write(1, format, 1);
            continue;
        }
        while (*format < 'a') format++;
        if (*format != 's') put_number(*format == 'd' ? va_arg(values, unsigned) : (unsigned)va_arg(values, double));
        else for (const char *text = va_arg(values, const char *); *text; text++) write(1, text, 1);
    }
    va_end(values);
    return 0;
}

/* What the compiler calls. */

void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t count) {
    return memcpy(to, from, count);
}

uint64_t __hexagon_udivdi3(uint64_t left, uint64_t right) {
    uint64_t quotient = 0;
    for (int bit = left ? 63 - __builtin_clzll(left) : -1; bit >= 0; bit--)
        if (left >> bit >= right) left -= right << bit, quotient |= 1ull << bit;
    return quotient;
}

uint64_t __hexagon_umoddi3(uint64_t left, uint64_t right) { return left - __hexagon_udivdi3(left, right) * right; }
uint32_t __hexagon_udivsi3(uint32_t left, uint32_t right) { return (uint32_t)__hexagon_udivdi3(left, right); }
uint32_t __hexagon_umodsi3(uint32_t left, uint32_t right) { return (uint32_t)__hexagon_umoddi3(left, right); }

int64_t __hexagon_divdi3(int64_t left, int64_t right) {
    const uint64_t size = __hexagon_udivdi3(left < 0 ? -(uint64_t)left : (uint64_t)left, right < 0 ? -(uint64_t)right : (uint64_t)right);
    return (int64_t)((left < 0) != (right < 0) ? -size : size);
}

int32_t __hexagon_divsi3(int32_t left, int32_t right) { return (int32_t)__hexagon_divdi3(left, right); }

/* Correctly rounded, for normal numbers and a left of zero. A quotient of doubles is never a tie. */
double __hexagon_divdf3(double left, double right) {
    union { double real; uint64_t bits; } x = {left}, y = {right};
    const uint64_t one = 1ull << 52, divisor = (y.bits & (one - 1)) | one;
    uint64_t rest = (x.bits & (one - 1)) | one, quotient = 0;
    uint64_t exponent = (x.bits >> 52 & 0x7FF) - (y.bits >> 52 & 0x7FF) + 1022;
    if (!(x.bits << 1)) return left;
    if (rest < divisor) rest <<= 1, exponent--;
    for (int bit = 0; bit < 54; bit++, rest <<= 1) {
        quotient <<= 1;
        if (rest >= divisor) rest -= divisor, quotient |= 1;
    }
    x.bits = ((x.bits ^ y.bits) & 1ull << 63) | ((exponent << 52) + ((quotient + 1) >> 1));
    return x.real;
}

/* A double has more than twice the digits, so rounding twice is harmless. */
float __hexagon_divsf3(float left, float right) { return (float)__hexagon_divdf3(left, right); }

/* Newton's steps in double, which then rounds to the right float. */
float __hexagon_sqrtf(float x) {
    if (!(x > 0 && x < INFINITY)) return x < 0 ? NAN : x;
    union { double real; uint64_t bits; } root = {x};
    root.bits = (root.bits >> 1) + (1023ull << 51);
    for (int i = 0; i < 5; i++) root.real = (root.real + x / root.real) * 0.5;
    return (float)root.real;
}

/* What dynamic NTK scaling takes from libm: a number below 2^51, and a base of 1 or more to a power from -1 to 0. */

double rint(double x) { return x + 0x1.8p52 - 0x1.8p52; }

double pow(double base, double power) {
    double logarithm = 0, result = 1;
    for (; base > 2; base *= 0.5) logarithm += 0.6931471805599453;
    const double ratio = (base - 1) / (base + 1);
    for (double i = 1, term = 2 * ratio; i < 40; i += 2, term *= ratio * ratio) logarithm += term / i;
    for (double i = 1, term = 1; i < 120; i++) result += term *= -power * logarithm / i;
    return 1 / result;
}
