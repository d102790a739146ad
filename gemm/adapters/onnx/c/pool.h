#pragma once

#include "model.h"

/* What a node has learnt of its session's thread pool. */
typedef enum { POOL_UNKNOWN, POOL_NEVER_HELPED, POOL_HELPS } pool_state;

/* Does all of the work, on the thread pool of the session that `context` belongs to. */
OrtStatus *run_on_pool(const OrtKernelContext *context, const bundle *, work *, _Atomic pool_state *);
