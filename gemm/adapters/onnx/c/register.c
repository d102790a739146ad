/* The library's one entry point: it picks the bundle for this CPU, and shows ONNX Runtime the ops. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "node.h"
#include "shapes.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

const OrtApi *ort;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const bundle *chosen;
static OrtCustomOp *custom_ops; /* in the order of model.ops */
static OrtCustomOpDomain *domain;

OrtStatus *refusal(const char *format, ...) {
    char text[1024] = "gemmtune: ";
    const size_t start = sizeof "gemmtune: " - 1;
    va_list values;
    va_start(values, format);
    vsnprintf(text + start, sizeof text - start, format, values);
    va_end(values);
    return ort->CreateStatus(ORT_FAIL, text);
}

/* In the form of bundle.parts, or 0. */
static uint32_t part_of_this_core(void) {
#if defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) >> 11 & 1) { /* Linux answers for the ID registers */
        uint64_t midr;
        __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
        return (uint32_t)((midr >> 24 & 0xFF) << 12 | (midr >> 4 & 0xFFF));
    }
#endif
    return 0;
}

/* Of the bundles that can run here, the one for this very core, or else the most demanding. */
static const bundle *best_bundle(void) {
    const uint32_t part = part_of_this_core();
    const bundle *best = NULL;
    for (const bundle *each = model.bundles; each < model.bundles + model.bundle_count; each++) {
        if (each->missing_feature()) continue;
        for (const uint32_t *own = each->parts; *own; own++)
            if (*own == part) return each;
        if (!best) best = each;
    }
    return best;
}

static OrtStatus *no_bundle(void) {
    char needs[768] = "";
    for (size_t i = 0, used = 0; i < model.bundle_count && used < sizeof needs; i++)
        used += (size_t)snprintf(needs + used, sizeof needs - used, "%sthe code for %s needs %s", i ? "; " : "",
                                 model.bundles[i].cpu, model.bundles[i].missing_feature());
    return refusal("this library has no code for this CPU: %s. Run `gemmtune optimize` again, with --cpu for this one", needs);
}

static const op_description *described(const OrtCustomOp *op) { return &model.ops[op - custom_ops]; }
static const char *name(const OrtCustomOp *op) { return described(op)->name; }
static const char *on_the_cpu(const OrtCustomOp *) { return NULL; }
static size_t input_count(const OrtCustomOp *op) { return described(op)->input_count; }
static size_t output_count(const OrtCustomOp *op) { return described(op)->output_count; }
static ONNXTensorElementDataType input_type(const OrtCustomOp *op, size_t i) { return described(op)->inputs[i].type; }
static ONNXTensorElementDataType output_type(const OrtCustomOp *op, size_t i) { return described(op)->outputs[i].type; }
static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp *, size_t) { return INPUT_OUTPUT_REQUIRED; }
static OrtMemType usual_memory(const OrtCustomOp *, size_t) { return OrtMemTypeDefault; }
static int one(const OrtCustomOp *) { return 1; }

static OrtStatus *create(const OrtCustomOp *op, const OrtApi *, const OrtKernelInfo *info, void **node) {
    return create_node(chosen, (size_t)(op - custom_ops), info, node);
}

static OrtStatus *infer(const OrtCustomOp *op, OrtShapeInferContext *context) { return infer_shapes(described(op), context); }

static const OrtCustomOp CUSTOM_OP = {
    .version = WANTED_API_VERSION, .GetName = name, .GetExecutionProviderType = on_the_cpu,
    .GetInputTypeCount = input_count, .GetInputType = input_type, .GetInputCharacteristic = required,
    .GetOutputTypeCount = output_count, .GetOutputType = output_type, .GetOutputCharacteristic = required,
    .GetInputMemoryType = usual_memory, .GetStartVersion = one, .GetEndVersion = one,
    .GetVariadicInputMinArity = one, .GetVariadicInputHomogeneity = one,
    .GetVariadicOutputMinArity = one, .GetVariadicOutputHomogeneity = one,
    .CreateKernelV2 = create, .KernelComputeV2 = run_node, .KernelDestroy = destroy_node, .InferOutputShapeFn = infer,
};

__attribute__((destructor)) static void release_domain(void) {
    if (domain) ort->ReleaseCustomOpDomain(domain);
    free(custom_ops);
    domain = NULL, custom_ops = NULL;
}

static OrtStatus *make_domain(void) {
    if (model.op_count && !(chosen = best_bundle())) return no_bundle();
    if (!(custom_ops = calloc(model.op_count + 1, sizeof *custom_ops))) return refusal("there is no memory for the ops");
    ORT_TRY(ort->CreateCustomOpDomain(model.domain, &domain));
    for (size_t i = 0; i < model.op_count; i++) {
        custom_ops[i] = CUSTOM_OP;
        ORT_TRY(ort->CustomOpDomain_Add(domain, &custom_ops[i]));
    }
    return NULL;
}

__attribute__((visibility("default"))) OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    const OrtApi *const api = base->GetApi(WANTED_API_VERSION);
    if (!api) return base->GetApi(1)->CreateStatus(ORT_FAIL, "gemmtune: this library needs ONNX Runtime 1.17 or later");
    pthread_mutex_lock(&lock);
    OrtStatus *status = NULL;
    if (!domain) {
        ort = api;
        if ((status = make_domain())) release_domain();
    }
    pthread_mutex_unlock(&lock);
    return status ? status : api->AddCustomOpDomain(options, domain);
}
