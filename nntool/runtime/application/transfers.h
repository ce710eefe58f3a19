/* Transfers, which the cluster's master core starts through the SDK's AT_ macros. */
enum { NN_INWARD, NN_OUTWARD }; /* the SDK's EXT2LOC and LOC2EXT */
enum { NN_LONGEST_DMA = 32764 }; /* PMSIS finishes a longer one in interrupts, and the assembly borrows gp */

#define NN_FITTING(type, bytes) (sizeof(type) * 8 <= (bytes) ? 8 : (bytes) / sizeof(type))
#define NN_LENGTH(array) (sizeof(array) / sizeof *(array))

/* It lies at the end of the network's L1: a read of L2 would wait for the DMA, and the stack may be short. */
typedef struct __attribute__((may_alias)) {
    int8_t *weights;
    unsigned dma_count, ram_started, ram_finished, flash_started, flash_finished;
    AT_L2_EVENT dma[NN_FITTING(AT_L2_EVENT, 192)];
#if NN_USES_RAM
    NN_RAM(T) *ram_device;
    uintptr_t l3;
    NN_RAM(CL_EVENT) ram[NN_FITTING(NN_RAM(CL_EVENT), 512)];
#endif
#if NN_READS_FLASH
    NN_FLASH(CL_EVENT) flash[NN_FITTING(NN_FLASH(CL_EVENT), 256)];
#endif
} nn_port_state;

typedef char nn_port_state_fits[sizeof(nn_port_state) <= NN_PORT_L1_BYTES ? 1 : -1];

static L1_CL_MEM nn_port_state *nn_port;

static inline int8_t *nn_weights(void)
{
    return nn_port->weights;
}

static __attribute__((noinline)) void nn_dma_wait(void)
{
    nn_port_state *const port = nn_port;
    for (unsigned nn_index = 0; nn_index < port->dma_count; nn_index++) {
        AT_L2_WAIT(0, &port->dma[nn_index]);
    }
    port->dma_count = 0;
    __asm__ volatile("" ::: "memory");
}

NN_INLINE AT_L2_EVENT *nn_next_dma(void)
{
    if (nn_port->dma_count == NN_LENGTH(nn_port->dma)) nn_dma_wait();
    return &nn_port->dma[nn_port->dma_count++];
}

NN_INLINE void nn_dma(const char *l1, const char *l2, int row_bytes, int rows, int l2_stride, int direction)
{
    int bytes = row_bytes * rows;
    if (bytes > row_bytes && l2_stride != row_bytes) {
        __attribute__((unused)) AT_L2_EVENT *const event = nn_next_dma();
        AT_L2_COPY2D(0, (uintptr_t)l2, (uintptr_t)l1, bytes, l2_stride, row_bytes, direction, event);
        return;
    }
    for (; bytes > 0; bytes -= NN_LONGEST_DMA, l1 += NN_LONGEST_DMA, l2 += NN_LONGEST_DMA) {
        __attribute__((unused)) AT_L2_EVENT *const event = nn_next_dma();
        const int piece = nn_min(bytes, NN_LONGEST_DMA);
        AT_L2_COPY(0, (uintptr_t)l2, (uintptr_t)l1, piece, direction, event);
    }
}

static __attribute__((noinline)) void nn_dma_load(void *l1, const void *l2, int row_bytes, int rows, int l2_stride)
{
    nn_dma(l1, l2, row_bytes, rows, l2_stride, NN_INWARD);
}

static __attribute__((noinline)) void nn_dma_store(const void *l1, void *l2, int row_bytes, int rows, int l2_stride)
{
    nn_dma(l1, l2, row_bytes, rows, l2_stride, NN_OUTWARD);
}

#if NN_USES_RAM
static void nn_finish_ram(unsigned left_pending)
{
    nn_port_state *const port = nn_port;
    for (; port->ram_started - port->ram_finished > left_pending; port->ram_finished++) {
        NN_RAM(CL_WAIT)(port->ram_device, &port->ram[port->ram_finished % NN_LENGTH(port->ram)]);
    }
}

static void nn_ram_copy(const void *l2, uintptr_t address, int row_bytes, int rows, int stride, int direction)
{
    nn_port_state *const port = nn_port;
    const int bytes = row_bytes * rows;
    if (bytes <= 0) return;
    nn_finish_ram(NN_LENGTH(port->ram) - 1);
    __attribute__((unused)) NN_RAM(CL_EVENT) *const event = &port->ram[port->ram_started++ % NN_LENGTH(port->ram)];
    if (rows == 1 || stride == row_bytes) {
        NN_RAM(CL_COPY)(port->ram_device, address, (uintptr_t)l2, bytes, direction, event);
    } else {
        NN_RAM(CL_COPY2D)(port->ram_device, address, (uintptr_t)l2, bytes, stride, row_bytes, direction, event);
    }
}

static void nn_l3_read(void *l2, uint32_t address, int row_bytes, int rows, int stride)
{
    nn_ram_copy(l2, nn_port->l3 + address, row_bytes, rows, stride, NN_INWARD);
}

static void nn_l3_write(const void *l2, uint32_t address, int row_bytes, int rows, int stride)
{
    nn_ram_copy(l2, nn_port->l3 + address, row_bytes, rows, stride, NN_OUTWARD);
}
#endif

#if NN_READS_FLASH
static void nn_finish_flash(unsigned left_pending)
{
    nn_port_state *const port = nn_port;
    for (; port->flash_started - port->flash_finished > left_pending; port->flash_finished++) {
        NN_FLASH(CL_WAIT)(&NN_FLASH_DEVICE, &port->flash[port->flash_finished % NN_LENGTH(port->flash)]);
    }
}

/* Weights seldom have gaps, and the SDK's emulation of QSPI flash lacks a working two-dimensional copy. */
static void nn_file_read(char *l2, uint32_t offset, int row_bytes, int rows, int stride)
{
    nn_port_state *const port = nn_port;
    const int bytes = stride == row_bytes ? row_bytes * rows : row_bytes;
    for (const char *end = l2 + row_bytes * rows; l2 < end; l2 += bytes, offset += stride) {
        nn_finish_flash(NN_LENGTH(port->flash) - 1);
        __attribute__((unused)) NN_FLASH(CL_EVENT) *const event = &port->flash[port->flash_started++ % NN_LENGTH(port->flash)];
        NN_FLASH(CL_COPY)(&NN_FLASH_DEVICE, offset, l2, bytes, NN_INWARD, event);
    }
}
#endif

#if NN_USES_RAM || NN_READS_FLASH
/* The first NN_WEIGHTS_IN_RAM bytes of the streamed weights have a copy in RAM. */
static void nn_flash_read(void *l2, uint32_t address, int row_bytes, int rows, int stride)
{
#if NN_USES_RAM
    if (!NN_READS_FLASH || (int)address < NN_WEIGHTS_IN_RAM) {
        nn_l3_read(l2, NN_WEIGHTS_IN_RAM_AT + address, row_bytes, rows, stride);
        return;
    }
#endif
#if NN_READS_FLASH
    nn_file_read(l2, NN_HEADER_BYTES + NN_RESIDENT_BYTES + address, row_bytes, rows, stride);
#endif
}

static void nn_external_wait(void)
{
#if NN_USES_RAM
    nn_finish_ram(0);
#endif
#if NN_READS_FLASH
    nn_finish_flash(0);
#endif
    __asm__ volatile("" ::: "memory");
}
#endif

/* Copies an argument to or from the arena. Either side may be in external RAM. */
NN_KERNEL void nn_copy_tensor(const nn_network *network, uintptr_t to, int is_to_l3, uintptr_t from, int is_from_l3, int bytes)
{
#if NN_USES_RAM
    if (is_to_l3 || is_from_l3) {
        const int most = is_to_l3 && is_from_l3 ? NN_RELAY_BYTES : bytes;
        for (; bytes > 0; bytes -= most, to += most, from += most) {
            const int8_t *l2 = !is_to_l3 ? (int8_t *)to : !is_from_l3 ? (int8_t *)from : network->private_l2 + NN_RELAY_AT;
            if (is_from_l3) nn_ram_copy(l2, from, nn_min(bytes, most), 1, 0, NN_INWARD);
            nn_external_wait();
            if (is_to_l3) nn_ram_copy(l2, to, nn_min(bytes, most), 1, 0, NN_OUTWARD);
            nn_external_wait();
        }
        return;
    }
#endif
    (void)is_to_l3, (void)is_from_l3;
    for (; bytes > 0; bytes -= NN_TILE_BYTES, to += NN_TILE_BYTES, from += NN_TILE_BYTES) {
        nn_dma_load(network->private_l1, (void *)from, nn_min(bytes, NN_TILE_BYTES), 1, 0);
        nn_dma_wait();
        nn_dma_store(network->private_l1, (void *)to, nn_min(bytes, NN_TILE_BYTES), 1, 0);
        nn_dma_wait();
    }
}
