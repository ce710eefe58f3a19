/* What the steps call, declared before any header of the SDK so that its macros cannot reach the kernels. */
#include <stddef.h>
#include <stdint.h>

#define NN_PORT static __attribute__((unused))

NN_PORT void nn_barrier(void);
NN_PORT int8_t *nn_weights(void);
NN_PORT void nn_dma_load(void *l1, const void *l2, int row_bytes, int rows, int l2_stride);
NN_PORT void nn_dma_store(const void *l1, void *l2, int row_bytes, int rows, int l2_stride);
NN_PORT void nn_dma_wait(void);
NN_PORT void nn_mark(int step);

#if NN_USES_RAM
NN_PORT void nn_l3_read(void *l2, uint32_t address, int row_bytes, int rows, int stride);
NN_PORT void nn_l3_write(const void *l2, uint32_t address, int row_bytes, int rows, int stride);
#endif
#if NN_USES_RAM || NN_READS_FLASH
NN_PORT void nn_flash_read(void *l2, uint32_t address, int row_bytes, int rows, int stride);
NN_PORT void nn_external_wait(void);
#endif
