/* The part of a C library that a bundle and its example use. It stands in for every standard header. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define CLOCK_MONOTONIC 1
struct timespec { long tv_sec, tv_nsec; };

long read(int file, void *to, size_t count);
long write(int file, const void *from, size_t count);
int clock_gettime(int clock, struct timespec *time);
_Noreturn void exit(int status);
int posix_memalign(void **result, size_t alignment, size_t count);
void free(void *pointer);
void *memcpy(void *to, const void *from, size_t count);
void *memset(void *to, int byte, size_t count);
int strcmp(const char *left, const char *right);
int atoi(const char *text);
double rint(double x);
double pow(double base, double power);
int printf(const char *format, ...);
