/* The parts of ONNX Runtime's C API that the ops use, as lists. ort.h makes declarations of them, and
 * tests/adapters/onnx/test_c_api.py compares each entry with ONNX Runtime's own header. */
#pragma once

#define WANTED_API_VERSION 17 /* of ONNX Runtime 1.17, the first that lends its thread pool */

/* X(place in OrtApi, result, name, parameters) */
#define API_FUNCTIONS(X) \
    X(0, OrtStatus *, CreateStatus, (OrtErrorCode, const char *)) \
    X(26, OrtStatus *, CreateCustomOpDomain, (const char *, OrtCustomOpDomain **)) \
    X(27, OrtStatus *, CustomOpDomain_Add, (OrtCustomOpDomain *, const OrtCustomOp *)) \
    X(28, OrtStatus *, AddCustomOpDomain, (OrtSessionOptions *, OrtCustomOpDomain *)) \
    X(51, OrtStatus *, GetTensorMutableData, (OrtValue *, void **)) \
    X(57, OrtStatus *, CreateTensorTypeAndShapeInfo, (OrtTensorTypeAndShapeInfo **)) \
    X(58, OrtStatus *, SetTensorElementType, (OrtTensorTypeAndShapeInfo *, ONNXTensorElementDataType)) \
    X(59, OrtStatus *, SetDimensions, (OrtTensorTypeAndShapeInfo *, const int64_t *, size_t)) \
    X(61, OrtStatus *, GetDimensionsCount, (const OrtTensorTypeAndShapeInfo *, size_t *)) \
    X(62, OrtStatus *, GetDimensions, (const OrtTensorTypeAndShapeInfo *, int64_t *, size_t)) \
    X(63, OrtStatus *, GetSymbolicDimensions, (const OrtTensorTypeAndShapeInfo *, const char **, size_t)) \
    X(65, OrtStatus *, GetTensorTypeAndShape, (const OrtValue *, OrtTensorTypeAndShapeInfo **)) \
    X(86, OrtStatus *, KernelInfoGetAttribute_int64, (const OrtKernelInfo *, const char *, int64_t *)) \
    X(87, OrtStatus *, KernelInfoGetAttribute_string, (const OrtKernelInfo *, const char *, char *, size_t *)) \
    X(90, OrtStatus *, KernelContext_GetInput, (const OrtKernelContext *, size_t, const OrtValue **)) \
    X(91, OrtStatus *, KernelContext_GetOutput, (OrtKernelContext *, size_t, const int64_t *, size_t, OrtValue **)) \
    X(93, void, ReleaseStatus, (OrtStatus *)) \
    X(99, void, ReleaseTensorTypeAndShapeInfo, (OrtTensorTypeAndShapeInfo *)) \
    X(101, void, ReleaseCustomOpDomain, (OrtCustomOpDomain *)) \
    X(268, OrtStatus *, ShapeInferContext_GetInputTypeShape, \
      (const OrtShapeInferContext *, size_t, OrtTensorTypeAndShapeInfo **)) \
    X(270, OrtStatus *, ShapeInferContext_SetOutputTypeShape, \
      (const OrtShapeInferContext *, size_t, const OrtTensorTypeAndShapeInfo *)) \
    X(271, OrtStatus *, SetSymbolicDimensions, (OrtTensorTypeAndShapeInfo *, const char **, size_t)) \
    X(274, OrtStatus *, KernelContext_ParallelFor, \
      (const OrtKernelContext *, void (*)(void *, size_t), size_t, size_t, void *))

/* The same for OrtApiBase. */
#define BASE_FUNCTIONS(X) X(0, const OrtApi *, GetApi, (uint32_t))

/* The same for OrtCustomOp, whose first place holds its version. */
#define CUSTOM_OP_FUNCTIONS(X) \
    X(1, void *, CreateKernel, (const OrtCustomOp *, const OrtApi *, const OrtKernelInfo *)) \
    X(2, const char *, GetName, (const OrtCustomOp *)) \
    X(3, const char *, GetExecutionProviderType, (const OrtCustomOp *)) \
    X(4, ONNXTensorElementDataType, GetInputType, (const OrtCustomOp *, size_t)) \
    X(5, size_t, GetInputTypeCount, (const OrtCustomOp *)) \
    X(6, ONNXTensorElementDataType, GetOutputType, (const OrtCustomOp *, size_t)) \
    X(7, size_t, GetOutputTypeCount, (const OrtCustomOp *)) \
    X(8, void, KernelCompute, (void *, OrtKernelContext *)) \
    X(9, void, KernelDestroy, (void *)) \
    X(10, OrtCustomOpInputOutputCharacteristic, GetInputCharacteristic, (const OrtCustomOp *, size_t)) \
    X(11, OrtCustomOpInputOutputCharacteristic, GetOutputCharacteristic, (const OrtCustomOp *, size_t)) \
    X(12, OrtMemType, GetInputMemoryType, (const OrtCustomOp *, size_t)) \
    X(13, int, GetVariadicInputMinArity, (const OrtCustomOp *)) \
    X(14, int, GetVariadicInputHomogeneity, (const OrtCustomOp *)) \
    X(15, int, GetVariadicOutputMinArity, (const OrtCustomOp *)) \
    X(16, int, GetVariadicOutputHomogeneity, (const OrtCustomOp *)) \
    X(17, OrtStatus *, CreateKernelV2, (const OrtCustomOp *, const OrtApi *, const OrtKernelInfo *, void **)) \
    X(18, OrtStatus *, KernelComputeV2, (void *, OrtKernelContext *)) \
    X(19, OrtStatus *, InferOutputShapeFn, (const OrtCustomOp *, OrtShapeInferContext *)) \
    X(20, int, GetStartVersion, (const OrtCustomOp *)) \
    X(21, int, GetEndVersion, (const OrtCustomOp *))

/* X(name, value) */
#define ERROR_CODES(X) X(ORT_FAIL, 1)
#define CHARACTERISTICS(X) X(INPUT_OUTPUT_REQUIRED, 0)
#define MEMORY_TYPES(X) X(OrtMemTypeDefault, 0)
#define ELEMENT_TYPES(X) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 1) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 2) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, 3) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, 6)
