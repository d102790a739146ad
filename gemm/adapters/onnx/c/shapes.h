/* The shapes of an op's tensors. All axes but the last are rows, and those of the inputs broadcast as in ONNX. */
#pragma once

#include "model.h"

enum { MOST_RANK = 32 };

typedef struct {
    size_t rank;
    int64_t dims[MOST_RANK];
} shape;

OrtStatus *shape_of(const OrtValue *, shape *);
size_t element_count(const shape *);

/* Checks the inputs' shapes, and gives the outputs' with 1 for the last axis. */
OrtStatus *rows_of(const op_description *, const shape *inputs, shape *rows);

/* A copy of a tensor with the shape `to`, which the caller frees; or NULL if memory is short. */
void *broadcast(const void *data, size_t element_bytes, const shape *from, const shape *to);

/* Tells ONNX Runtime the outputs' shapes while it loads the model. Many of its fusions depend on them. */
OrtStatus *infer_shapes(const op_description *, OrtShapeInferContext *);
