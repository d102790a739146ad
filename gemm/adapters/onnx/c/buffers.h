/* The packed weights and the scratch, which all the sessions of a process share. */
#pragma once

#include "model.h"

/* Packs a call's weights, unless a session already has. Each success is paired with one `release_weights`. */
const char *hold_weights(const bundle *, size_t call, const void **packed);
void release_weights(void);

/* NULL if memory is short. Only a holder of weights may borrow. */
void *borrow_scratch(const bundle *);
void return_scratch(void *);
