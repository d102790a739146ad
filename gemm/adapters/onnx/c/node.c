#include "node.h"

#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "shapes.h"
#include "pool.h"

/* Any number of runs may go on at once: each has its own work and scratch. */
typedef struct {
    const bundle *bundle;
    const call_description *call;
    const void *packed;
    _Atomic pool_state pool;
} node;

/* The attributes only say which of the library's calls is meant. No size is taken from them. */
static const call_description *call_of(size_t op, const OrtKernelInfo *info) {
    int64_t index;
    char digest[64];
    size_t size = sizeof digest;
    OrtStatus *status = ort->KernelInfoGetAttribute_int64(info, "call", &index);
    if (!status) status = ort->KernelInfoGetAttribute_string(info, "digest", digest, &size);
    if (status) {
        ort->ReleaseStatus(status);
        return NULL;
    }
    if (index < 0 || (uint64_t)index >= model.call_count) return NULL;
    const call_description *const call = &model.calls[index];
    const bool same = call->op == op && size == strlen(call->digest) + 1 && !memcmp(digest, call->digest, size);
    return same ? call : NULL;
}

OrtStatus *create_node(const bundle *chosen, size_t op, const OrtKernelInfo *info, void **created) {
    const call_description *const call = call_of(op, info);
    if (!call)
        return refusal("a %s node does not match this library: its attributes were edited, or the model and the library "
                       "come from different runs of `gemmtune optimize`", model.ops[op].name);
    node *const self = malloc(sizeof *self);
    if (!self) return refusal("there is no memory for a node");
    *self = (node){.bundle = chosen, .call = call};
    const char *const error = hold_weights(chosen, (size_t)(call - model.calls), &self->packed);
    if (error) {
        free(self);
        return refusal("%s: %s", model.ops[op].name, error);
    }
    *created = self;
    return NULL;
}

void destroy_node(void *self) {
    if (self) release_weights();
    free(self);
}

static size_t element_bytes(ONNXTensorElementDataType type) {
    return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8 || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8 ? 1 : 4;
}

/* The kernels take every input with all its rows. One that has fewer, which is rare, is replaced by a copy. */
static OrtStatus *fill_rows(const op_description *op, const shape *inputs, shape rows, work *job, void **copies) {
    for (size_t i = 0; i < op->input_count; i++) {
        rows.dims[rows.rank - 1] = op->inputs[i].width;
        if (!op->inputs[i].width || element_count(&inputs[i]) == element_count(&rows)) continue;
        job->inputs[i] = copies[i] = broadcast(job->inputs[i], element_bytes(op->inputs[i].type), &inputs[i], &rows);
        if (!copies[i]) return refusal("there is no memory to broadcast input %zu of %s", i, op->name);
    }
    return NULL;
}

OrtStatus *run_node(void *created, OrtKernelContext *context) {
    node *const self = created;
    const op_description *const op = &model.ops[self->call->op];
    work job = {.call = self->call, .packed = self->packed};
    shape inputs[MOST_TENSORS], rows;
    for (size_t i = 0; i < op->input_count; i++) {
        const OrtValue *value;
        ORT_TRY(ort->KernelContext_GetInput(context, i, &value));
        if (!value) return refusal("input %zu of %s is missing", i, op->name);
        ORT_TRY(shape_of(value, &inputs[i]));
        ORT_TRY(ort->GetTensorMutableData((OrtValue *)value, (void **)&job.inputs[i]));
    }
    ORT_TRY(rows_of(op, inputs, &rows));
    job.m = element_count(&rows);
    for (size_t i = 0; i < op->output_count; i++) {
        OrtValue *value;
        rows.dims[rows.rank - 1] = op->outputs[i].width;
        ORT_TRY(ort->KernelContext_GetOutput(context, i, rows.dims, rows.rank, &value));
        if (!value) return refusal("output %zu of %s is missing", i, op->name);
        ORT_TRY(ort->GetTensorMutableData(value, &job.outputs[i]));
    }
    if (!job.m) return NULL;

    void *copies[MOST_TENSORS] = {0};
    OrtStatus *status = fill_rows(op, inputs, rows, &job, copies);
    if (!status) status = run_on_pool(context, self->bundle, &job, &self->pool);
    for (size_t i = 0; i < op->input_count; i++) free(copies[i]);
    return status;
}
