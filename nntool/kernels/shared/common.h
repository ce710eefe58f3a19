/* What all kernels share. They are static, so that each network carries its own and two networks never clash.
 * Every core calls a kernel with the same arguments and takes its share of the work. Strides are in bytes. */
#ifndef NN_COMMON_H
#define NN_COMMON_H

#include <stddef.h>
#include <stdint.h>

#ifndef NN_CORES
#error "the network defines NN_CORES before it includes a kernel"
#endif

#if defined(NN_XPULPV2) && !defined(__OPTIMIZE__) && !defined(NN_OPTIMIZES_ITSELF)
#error "compile the network with -O1 or more: unoptimized code overruns the cluster's stacks"
#endif

/* One copy for all steps: the instruction cache is small. */
#define NN_KERNEL static __attribute__((noinline, unused))
#define NN_INLINE static inline __attribute__((always_inline, unused))

/* Stops the compiler unless a field is where assembly reads it. C99 has no _Static_assert. Assembly has 32-bit pointers. */
#define NN_PIN_OFFSET(type, field, offset) \
    typedef char type##_field_at_##offset[sizeof(void *) != 4 || offsetof(type, field) == offset ? 1 : -1]

/* A word that may alias bytes of any type. */
typedef uint32_t __attribute__((may_alias)) nn_word;
typedef int32_t __attribute__((may_alias)) nn_int;
typedef int16_t __attribute__((may_alias)) nn_short;
typedef float __attribute__((may_alias)) nn_float;
typedef int64_t __attribute__((may_alias, aligned(4))) nn_long; /* arenas are aligned to words only */
typedef uint64_t __attribute__((may_alias, aligned(4))) nn_long_word;

NN_INLINE int nn_min(int a, int b) { return a < b ? a : b; }
NN_INLINE int nn_max(int a, int b) { return a > b ? a : b; }
NN_INLINE int nn_clamp(int value, int low, int high) { return nn_min(nn_max(value, low), high); }

/* The first of `items` that falls to `core`. Core 0 also drives the DMA, so it gets the smaller share. */
NN_INLINE int nn_share(int items, int core)
{
    const unsigned even = (unsigned)items / NN_CORES, spare = (unsigned)items % NN_CORES;
    return (int)(even * core + spare * core / NN_CORES);
}

NN_INLINE void nn_meet(void)
{
    if (NN_CORES > 1) nn_barrier();
}

/* Refills of the instruction cache wait for a whole transfer, so a long one starts once the other cores have fetched the kernel. */
NN_INLINE void nn_let_cache_fill(void)
{
    for (int left = 180; left > 0; left--) __asm__ volatile("");
}

/* A load from L2 waits for the transfers that have booked it. They would else hold up several refills, one after another. */
NN_INLINE void nn_drain_l2(void)
{
    static const int word = 1;
    (void)*(const volatile int *)&word;
}

/* For "m", GreenWaves' GCC 7 may choose a sum of two registers, which its assembler refuses in lw and sw. */
#if __GNUC__ == 7
#define NN_ADDRESS "A"
#else
#define NN_ADDRESS "m"
#endif

/* Copies four bytes between addresses of any alignment, which may overlap. */
NN_INLINE void nn_copy_word(int8_t *to, const int8_t *from)
{
    uint32_t word;
#if defined(NN_XPULPV2)
    /* An XpulpV2 core takes a misaligned word in two cycles, which a compiler for plain RV32IMC does not know. */
    __asm__("lw %0, %1" : "=r"(word) : NN_ADDRESS(*(const int8_t(*)[4])from));
    __asm__("sw %1, %0" : "=" NN_ADDRESS(*(int8_t(*)[4])to) : "r"(word));
#else
    __builtin_memcpy(&word, from, 4);
    __builtin_memcpy(to, &word, 4);
#endif
}

/* Copies between ranges that do not overlap. The last word may repeat bytes, and never passes the end. */
NN_INLINE void nn_copy_bytes(int8_t *to, const int8_t *from, int count)
{
    if (count < 4) {
        if (count > 0) to[0] = from[0];
        if (count > 1) to[1] = from[1];
        if (count > 2) to[2] = from[2];
        return;
    }
    for (int index = 0; index < count - 4; index += 4) nn_copy_word(to + index, from + index);
    nn_copy_word(to + count - 4, from + count - 4);
}

#endif
