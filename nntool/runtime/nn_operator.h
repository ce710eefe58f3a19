/* What a network gives the C function of a registered operator. Later releases only add members at a struct's end. */
#ifndef NN_OPERATOR_H
#define NN_OPERATOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An optional input that is left out is NN_TYPE_ABSENT. A bool takes one byte. */
enum {
    NN_TYPE_ABSENT, NN_TYPE_FLOAT32, NN_TYPE_INT8, NN_TYPE_UINT8, NN_TYPE_INT16, NN_TYPE_INT32, NN_TYPE_INT64, NN_TYPE_BOOL
};

/* Elements are row-major. A real value is (stored - zero_point) * scale. */
typedef struct {
    int type, rank, shape[6];
    int count; /* of elements */
    float scale;
    int32_t zero_point;
    /* For a constant with a scale for each index of an axis. Otherwise both are NULL. */
    const float *scales;
    const int32_t *zero_points;
    int scaled_axis;
} nn_tensor;

/* One number, a list of numbers, or text; the other pointers are NULL. A name such as "box.sizes" is of a nested one. */
typedef struct {
    const char *name;
    int count;               /* of numbers, or of the text's bytes */
    const int64_t *integers; /* truth values too */
    const float *reals;
    const char *text; /* it ends in a 0 that is not counted, and may hold others */
} nn_attribute;

/* One use of an operator in a network. It is constant. */
typedef struct {
    const char *name, *node;
    int input_count, output_count, attribute_count, option_bytes;
    const nn_tensor *inputs, *outputs;
    const nn_attribute *attributes;
    const uint8_t *options; /* TFLite's custom options as the file has them, aligned to 4 bytes */
} nn_operator;

typedef struct {
    const nn_operator *op;
    /* Whole tensors, aligned to their elements or to 4 bytes if that is less. No output overlaps another tensor. */
    const void *const *inputs;
    void *const *outputs;
    void *scratch;         /* scratch_bytes that all cores share, aligned to 4 bytes; they hold nothing at first */
    int core, cores;       /* 0 and 1, unless the operator was registered as parallel */
    void (*barrier)(void); /* returns once all `cores` have called it; none is needed at the start or the end */
} nn_call;

typedef void nn_operator_function(const nn_call *call);

/* NULL if there is none of that name. */
static inline const nn_attribute *nn_find_attribute(const nn_operator *op, const char *name)
{
    for (int index = 0; index < op->attribute_count; index++) {
        const char *own = op->attributes[index].name, *wanted = name;
        while (*own && *own == *wanted) own++, wanted++;
        if (*own == *wanted) return &op->attributes[index];
    }
    return NULL;
}

static inline int64_t nn_integer_attribute(const nn_operator *op, const char *name, int64_t otherwise)
{
    const nn_attribute *found = nn_find_attribute(op, name);
    return found && found->integers ? found->integers[0] : otherwise;
}

/* Converters write a whole number as an integer, so this takes both. */
static inline float nn_real_attribute(const nn_operator *op, const char *name, float otherwise)
{
    const nn_attribute *found = nn_find_attribute(op, name);
    return found && found->reals ? found->reals[0] : found && found->integers ? (float)found->integers[0] : otherwise;
}

#ifdef __cplusplus
}
#endif

#endif
