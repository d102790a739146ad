/* A node of a session, from its creation to its end. */
#pragma once

#include "model.h"

OrtStatus *create_node(const bundle *, size_t op, const OrtKernelInfo *, void **node);
OrtStatus *run_node(void *node, OrtKernelContext *);
void destroy_node(void *node);
