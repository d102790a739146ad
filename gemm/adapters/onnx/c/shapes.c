#include "shapes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static OrtStatus *read_dims(const OrtTensorTypeAndShapeInfo *info, shape *to) {
    ORT_TRY(ort->GetDimensionsCount(info, &to->rank));
    if (to->rank > MOST_RANK) return refusal("a tensor has %zu axes, and the most is %d", to->rank, MOST_RANK);
    return ort->GetDimensions(info, to->dims, to->rank);
}

OrtStatus *shape_of(const OrtValue *value, shape *to) {
    OrtTensorTypeAndShapeInfo *info;
    ORT_TRY(ort->GetTensorTypeAndShape(value, &info));
    OrtStatus *const status = read_dims(info, to);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    return status;
}

size_t element_count(const shape *of) {
    size_t count = 1;
    for (size_t axis = 0; axis < of->rank; axis++) count *= (size_t)of->dims[axis];
    return count;
}

/* Axes are matched from the last, which is number 0 here. */
static int64_t from_end(const shape *of, size_t back) { return back < of->rank ? of->dims[of->rank - 1 - back] : 1; }

static size_t output_rank(const op_description *op, const shape *inputs) {
    size_t rank = op->least_rank;
    for (size_t i = 0; i < op->input_count; i++)
        if (op->inputs[i].width && inputs[i].rank > rank) rank = inputs[i].rank;
    return rank;
}

OrtStatus *rows_of(const op_description *op, const shape *inputs, shape *rows) {
    rows->rank = output_rank(op, inputs);
    for (size_t axis = 0; axis < rows->rank; axis++) rows->dims[axis] = 1;
    for (size_t i = 0; i < op->input_count; i++) {
        const long long width = op->inputs[i].width, given = from_end(&inputs[i], 0);
        if (!width) {
            if (element_count(&inputs[i]) != 1) return refusal("input %zu of %s must be one value", i, op->name);
            continue;
        }
        if (i == 0 ? given != width || !inputs[i].rank : given != width && given != 1)
            return refusal("the last axis of input %zu of %s must be %lld long, not %lld", i, op->name, width, given);
        for (size_t back = 1; back < inputs[i].rank; back++) {
            int64_t *const joint = &rows->dims[rows->rank - 1 - back];
            const int64_t own = from_end(&inputs[i], back);
            if (own != 1 && *joint != 1 && own != *joint)
                return refusal("input %zu of %s does not broadcast with those before it", i, op->name);
            if (own != 1) *joint = own;
        }
    }
    return NULL;
}

void *broadcast(const void *data, size_t element_bytes, const shape *from, const shape *to) {
    const size_t width = (size_t)from_end(to, 0), rows = element_count(to) / width, own_width = (size_t)from_end(from, 0);
    unsigned char *const copy = malloc(rows * width * element_bytes);
    for (size_t row = 0; copy && row < rows; row++) {
        size_t source = 0, stride = own_width, rest = row;
        for (size_t back = 1; back < from->rank; back++) {
            const size_t length = (size_t)from_end(to, back), own_length = (size_t)from_end(from, back);
            source += rest % length % own_length * stride;
            rest /= length, stride *= own_length;
        }
        for (size_t column = 0; column < width; column += own_width)
            memcpy(copy + (row * width + column) * element_bytes, (const char *)data + source * element_bytes,
                   own_width * element_bytes);
    }
    return copy;
}

/* While a model loads, a length is a number, or negative with a name, or negative with an empty name. */
typedef struct {
    int64_t value;
    const char *name;
} length;

static length joined(length a, length b) {
    if (a.value == 1 || b.value == 1) return a.value == 1 ? b : a;
    if (a.value >= 0 || b.value >= 0) return a.value >= 0 ? a : b;
    return strcmp(a.name, b.name) ? (length){-1, ""} : a;
}

static OrtStatus *describe_outputs(const op_description *op, OrtShapeInferContext *context, OrtTensorTypeAndShapeInfo *info,
                                   shape *output, const char **names) {
    for (size_t i = 0; i < op->output_count; i++) {
        output->dims[output->rank - 1] = op->outputs[i].width, names[output->rank - 1] = "";
        ORT_TRY(ort->SetTensorElementType(info, op->outputs[i].type));
        ORT_TRY(ort->SetDimensions(info, output->dims, output->rank));
        ORT_TRY(ort->SetSymbolicDimensions(info, names, output->rank));
        ORT_TRY(ort->ShapeInferContext_SetOutputTypeShape(context, i, info));
    }
    return NULL;
}

OrtStatus *infer_shapes(const op_description *op, OrtShapeInferContext *context) {
    shape inputs[MOST_TENSORS], output;
    const char *input_names[MOST_TENSORS][MOST_RANK], *names[MOST_RANK];
    OrtTensorTypeAndShapeInfo *info;
    for (size_t i = 0; i < op->input_count; i++) {
        ORT_TRY(ort->ShapeInferContext_GetInputTypeShape(context, i, &info));
        ORT_TRY(read_dims(info, &inputs[i]));
        ORT_TRY(ort->GetSymbolicDimensions(info, input_names[i], inputs[i].rank));
        if (op->inputs[i].width && !inputs[i].rank) return NULL; /* that is how an unknown rank looks */
    }
    output.rank = output_rank(op, inputs);

    /* The API cannot say that a length is unknown, so such a length gets a name that no other has. */
    static atomic_ulong unknowns;
    char fresh[MOST_RANK][32];
    for (size_t back = 1; back < output.rank; back++) {
        length joint = {1, ""};
        for (size_t i = 0; i < op->input_count; i++)
            if (op->inputs[i].width && back < inputs[i].rank)
                joint = joined(joint, (length){from_end(&inputs[i], back), input_names[i][inputs[i].rank - 1 - back]});
        if (joint.value < 0 && !*joint.name) {
            snprintf(fresh[back], sizeof fresh[back], "gemmtune_%lu", unknowns++);
            joint.name = fresh[back];
        }
        output.dims[output.rank - 1 - back] = joint.value, names[output.rank - 1 - back] = joint.name;
    }
    ORT_TRY(ort->CreateTensorTypeAndShapeInfo(&info));
    OrtStatus *const status = describe_outputs(op, context, info, &output, names);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    return status;
}
