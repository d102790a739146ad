#pragma once

#include "model.h"

/* Does all of the work, on the thread pool of the session that `context` belongs to. */
OrtStatus *run_on_pool(const OrtKernelContext *context, const bundle *, const work *);
