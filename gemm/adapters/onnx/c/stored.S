/* The stored arrays, as read-only data. This file is linked first, so that however long they are, they do not come
 * between the code and what it addresses; and they are reached through a pointer for the same reason. */
#ifdef __APPLE__
#define SYMBOL _stored_arrays
    .const
#else
#define SYMBOL stored_arrays
    .section .note.GNU-stack, "", %progbits
    .section .rodata
#endif
    .balign 64
arrays:
    .incbin "stored.bin"

    .data
    .balign 8
    .globl SYMBOL
SYMBOL:
    .quad arrays
