/* Runs a model through ONNX Runtime's C API: program RUNTIME.so OPS.so MODEL.onnx [NAME TYPE RANK LENGTH...]...
 *
 * Each input's bytes are in the file NAME.in. Every output's bytes go to standard output, one after the other.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"

enum { MOST = 64 };

static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (status) fprintf(stderr, "%s\n", ort->GetErrorMessage(status)), exit(1);
}

static size_t bytes_of(const OrtValue *value) {
    OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType type;
    size_t count;
    check(ort->GetTensorTypeAndShape(value, &info));
    check(ort->GetTensorElementType(info, &type));
    check(ort->GetTensorShapeElementCount(info, &count));
    ort->ReleaseTensorTypeAndShapeInfo(info);
    const int is_word = type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    return count * (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ? 8 : is_word ? 4 : 1);
}

int main(int argc, char **argv) {
    void *const runtime = dlopen(argv[1], RTLD_NOW);
    if (!runtime) return fprintf(stderr, "%s\n", dlerror()), 2;
    ort = ((const OrtApiBase *(*)(void))dlsym(runtime, "OrtGetApiBase"))()->GetApi(17);
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtAllocator *allocator;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "program", &env));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 2));
    check(ort->RegisterCustomOpsLibrary_V2(options, argv[2]));
    check(ort->CreateSession(env, argv[3], options, &session));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));

    const char *input_names[MOST], *output_names[MOST];
    OrtValue *inputs[MOST], *outputs[MOST] = {0};
    size_t input_count = 0, output_count;
    void *data;
    for (int at = 4; at < argc; input_count++) {
        char path[256];
        snprintf(path, sizeof path, "%s.in", input_names[input_count] = argv[at++]);
        const ONNXTensorElementDataType type = atoi(argv[at++]);
        const size_t rank = (size_t)atoi(argv[at++]);
        int64_t shape[MOST];
        for (size_t axis = 0; axis < rank; axis++) shape[axis] = atoi(argv[at++]);
        check(ort->CreateTensorAsOrtValue(allocator, shape, rank, type, &inputs[input_count]));
        check(ort->GetTensorMutableData(inputs[input_count], &data));
        FILE *const file = fopen(path, "rb");
        if (!file || fread(data, bytes_of(inputs[input_count]), 1, file) != 1) return perror(path), 2;
        fclose(file);
    }
    check(ort->SessionGetOutputCount(session, &output_count));
    for (size_t i = 0; i < output_count; i++) check(ort->SessionGetOutputName(session, i, allocator, (char **)&output_names[i]));
    check(ort->Run(session, NULL, input_names, (const OrtValue **)inputs, input_count, output_names, output_count, outputs));
    for (size_t i = 0; i < output_count; i++) {
        check(ort->GetTensorMutableData(outputs[i], &data));
        fwrite(data, bytes_of(outputs[i]), 1, stdout);
        ort->ReleaseValue(outputs[i]);
    }
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    ort->ReleaseEnv(env);
    return 0;
}
