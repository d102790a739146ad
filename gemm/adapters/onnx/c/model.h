/* What the generated model.c says of one model.
 *
 * An op is a type of node, with one kernel for each CPU. A call is an op with one set of weights.
 */
#pragma once

#include <stdbool.h>

#include "ort.h"

enum { MOST_TENSORS = 8 }; /* inputs of an op, and also its outputs */

typedef struct {
    ONNXTensorElementDataType type;
    int64_t width; /* of the last axis; 0 for a tensor of one value */
} tensor_form;

typedef struct {
    const char *name;
    size_t least_rank; /* of the outputs: a constant that was fused may have had more axes than A */
    size_t input_count, output_count;
    tensor_form inputs[MOST_TENSORS], outputs[MOST_TENSORS]; /* A comes first */
} op_description;

typedef struct {
    size_t op;
    const char *digest; /* of all that it computes with */
    const size_t *arrays; /* where each of its stored arrays begins */
} call_description;

/* One run of a call. Every tensor has m adjacent rows, or is one value. */
typedef struct {
    const call_description *call;
    const void *packed;
    size_t m;
    bool alone; /* one thread will do all of it */
    const void *inputs[MOST_TENSORS];
    void *outputs[MOST_TENSORS];
} work;

/* An op's kernel in one bundle. Text is an error, and NULL is success. */
typedef struct {
    size_t packed_bytes;
    const char *(*pack)(void *packed, const call_description *);
    size_t (*window)(const work *, int *threads);
    /* `continues` says that the last use of this scratch was for the same work. */
    const char *(*run_range)(const work *, void *scratch, size_t begin, size_t end, bool continues);
} kernel;

typedef struct {
    const char *cpu;
    const uint32_t *parts; /* the implementer << 12 | the part number of each Arm core that it is meant for; 0 ends them */
    const char *(*missing_feature)(void);
    size_t scratch_bytes;
    const kernel *kernels; /* by op */
} bundle;

typedef struct {
    const char *domain;
    size_t alignment; /* of packed weights and scratch */
    size_t op_count, call_count, bundle_count;
    const op_description *ops;
    const call_description *calls;
    const bundle *bundles; /* the most demanding first */
    size_t packing_bytes; /* the stored arrays that only packing reads come first, and are this long */
} model_description;

extern const model_description model;
extern const unsigned char *const stored_arrays;
