/* ONNX Runtime's C API, as far as ort_tables.h lists it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ort_tables.h"

typedef struct OrtStatus OrtStatus;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtCustomOpDomain OrtCustomOpDomain;
typedef struct OrtKernelInfo OrtKernelInfo;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtShapeInferContext OrtShapeInferContext;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtValue OrtValue;
typedef union OrtApi OrtApi;
typedef union OrtApiBase OrtApiBase;
typedef struct OrtCustomOp OrtCustomOp;

#define ENUMERATOR(name, value) name = value,
typedef enum { ERROR_CODES(ENUMERATOR) } OrtErrorCode;
typedef enum { CHARACTERISTICS(ENUMERATOR) } OrtCustomOpInputOutputCharacteristic;
typedef enum { MEMORY_TYPES(ENUMERATOR) } OrtMemType;
typedef enum { ELEMENT_TYPES(ENUMERATOR) } ONNXTensorElementDataType;

/* A union of these puts each function at its place, with no need to name those between. */
#define FUNCTION_AT(place, result, name, parameters) struct { void *before_##name[place]; result (*name) parameters; };
union OrtApi { API_FUNCTIONS(FUNCTION_AT) };
union OrtApiBase { BASE_FUNCTIONS(FUNCTION_AT) };

#define FUNCTION(place, result, name, parameters) result (*name) parameters;
struct OrtCustomOp {
    uint32_t version;
    CUSTOM_OP_FUNCTIONS(FUNCTION)
};

extern const OrtApi *ort; /* set when the library is registered */

#define ORT_TRY(expression) do { OrtStatus *failure = (expression); if (failure) return failure; } while (0)

/* An error for the caller of ONNX Runtime. */
__attribute__((format(printf, 1, 2))) OrtStatus *refusal(const char *format, ...);
