/* The workstation port. Cores are threads. Transfers are as unhelpful as nn_port.h allows, so that a program
 * that works here does not depend on timing. The flash is the file on standard input. */
#define _POSIX_C_SOURCE 200809L

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "nn_port.h"

enum { MAX_CORES = 8, DMA_MAX_BYTES = 32768, DMA_MAX_STRIDE = 32767, DMA_MIN_ROW_BYTES = 16, POISON = 0xA5 };
enum { L3_BYTES = 8 << 20, FLASH_BYTES = 64 << 20, ERASED = 0xFF };

typedef struct arena {
    struct arena *next;
    size_t bytes;
    void *memory;
} arena;

typedef struct transfer {
    struct transfer *earlier;
    char *to;
    const char *from; /* NULL for the flash */
    int row_bytes, rows, to_stride, from_stride;
    uint32_t flash_address;
} transfer;

static arena *arenas;
static transfer *pending, *pending_external;
static char *l3;

static struct {
    void (*entry)(void *argument, int core);
    void *argument;
    pthread_t core_0;
    int cores, waiting, finished, is_external;
    unsigned barriers_passed;
} team;

static pthread_mutex_t cluster_lock = PTHREAD_MUTEX_INITIALIZER; /* forks take turns */
static pthread_mutex_t team_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t team_changed = PTHREAD_COND_INITIALIZER;

static void require(int condition, const char *fault)
{
    if (!condition) {
        fprintf(stderr, "host port: %s\n", fault);
        abort();
    }
}

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    require(memory != NULL, "out of memory");
    return memset(memory, POISON, bytes);
}

NN_PORT_FUNCTION int nn_port_open(void)
{
    return 0;
}

/* One block for each size, so that an address sanitizer sees the first byte past the end. */
NN_PORT_FUNCTION void *nn_port_l1(size_t bytes)
{
    pthread_mutex_lock(&cluster_lock);
    arena *found = arenas;
    while (found && found->bytes != bytes)
        found = found->next;
    if (!found) {
        found = allocate(sizeof *found);
        *found = (arena){arenas, bytes, allocate(bytes)};
        arenas = found;
    }
    pthread_mutex_unlock(&cluster_lock);
    return found->memory;
}

static void *work(void *core)
{
    team.entry(team.argument, (int)(intptr_t)core);
    pthread_mutex_lock(&team_lock);
    team.finished++;
    pthread_cond_broadcast(&team_changed);
    pthread_mutex_unlock(&team_lock);
    return NULL;
}

static void run_team(void (*entry)(void *argument, int core), void *argument, int cores, int is_external)
{
    pthread_t threads[MAX_CORES];
    require(cores >= 1 && cores <= MAX_CORES, "a fork takes 1 to 8 cores");
    pthread_mutex_lock(&cluster_lock);
    team.entry = entry;
    team.argument = argument;
    team.core_0 = pthread_self();
    team.cores = cores;
    team.finished = 0;
    team.is_external = is_external;
    for (int core = 1; core < cores; core++)
        require(pthread_create(&threads[core], NULL, work, (void *)(intptr_t)core) == 0, "cannot start a thread");
    work(NULL);
    for (int core = 1; core < cores; core++)
        pthread_join(threads[core], NULL);
    require(!pending_external, "a fork ended before it waited for its external transfers");
    team.is_external = 0;
    pthread_mutex_unlock(&cluster_lock);
}

NN_PORT_FUNCTION void nn_fork(void (*entry)(void *argument, int core), void *argument, int cores)
{
    run_team(entry, argument, cores, 0);
}

NN_PORT_FUNCTION void nn_barrier(void)
{
    pthread_mutex_lock(&team_lock);
    const unsigned passed = team.barriers_passed;
    if (++team.waiting == team.cores) {
        team.waiting = 0;
        team.barriers_passed++;
        pthread_cond_broadcast(&team_changed);
    }
    while (team.barriers_passed == passed) {
        require(team.finished == 0, "a core has finished while another waits at a barrier");
        pthread_cond_wait(&team_changed, &team_lock);
    }
    pthread_mutex_unlock(&team_lock);
}

static void require_core_0(void)
{
    require(pthread_equal(pthread_self(), team.core_0), "only core 0 of a fork may use the DMA");
}

static void postpone(transfer wanted, transfer **list)
{
    for (int row = 0; row < wanted.rows; row++)
        memset(wanted.to + row * wanted.to_stride, POISON, (size_t)wanted.row_bytes);
    wanted.earlier = *list;
    *list = memcpy(allocate(sizeof wanted), &wanted, sizeof wanted);
}

/* Past the end of the file, the flash is erased. */
static void read_flash(char *to, uint32_t address, size_t bytes)
{
    memset(to, ERASED, bytes);
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
#endif
    if (fseek(stdin, (long)address, SEEK_SET) == 0 && fread(to, 1, bytes, stdin) < bytes)
        clearerr(stdin);
}

/* The latest transfer goes first, so one that relies on an earlier one copies poison. */
static void complete(transfer **list)
{
    while (*list) {
        transfer *due = *list;
        for (int row = 0; row < due->rows; row++) {
            char *to = due->to + row * due->to_stride;
            if (due->from) memcpy(to, due->from + row * due->from_stride, (size_t)due->row_bytes);
            else read_flash(to, due->flash_address + (uint32_t)(row * due->from_stride), (size_t)due->row_bytes);
        }
        *list = due->earlier;
        free(due);
    }
}

static void start_dma(transfer wanted, int l2_stride)
{
    require_core_0();
    require(wanted.row_bytes >= 0 && wanted.rows >= 0, "a DMA transfer has a negative size");
    if (wanted.row_bytes == 0 || wanted.rows == 0)
        return;
    require(wanted.row_bytes <= DMA_MAX_BYTES / wanted.rows, "a DMA transfer is longer than 32768 bytes");
    require(wanted.rows == 1 || (l2_stride >= 0 && l2_stride <= DMA_MAX_STRIDE), "a DMA stride is outside 0 to 32767");
    postpone(wanted, &pending);
}

NN_PORT_FUNCTION void nn_dma_load(void *l1, const void *l2, int row_bytes, int rows, int l2_stride)
{
    require(rows <= 1 || row_bytes <= 0 || row_bytes >= DMA_MIN_ROW_BYTES || l2_stride == row_bytes,
            "a DMA load has rows shorter than 16 bytes");
    start_dma((transfer){NULL, l1, l2, row_bytes, rows, row_bytes, l2_stride, 0}, l2_stride);
}

NN_PORT_FUNCTION void nn_dma_store(const void *l1, void *l2, int row_bytes, int rows, int l2_stride)
{
    start_dma((transfer){NULL, l2, l1, row_bytes, rows, l2_stride, row_bytes, 0}, l2_stride);
}

NN_PORT_FUNCTION void nn_dma_wait(void)
{
    require_core_0();
    complete(&pending);
}

NN_PORT_FUNCTION int nn_external_open(uint64_t l3_bytes, uint64_t flash_bytes)
{
    pthread_mutex_lock(&cluster_lock);
    if (!l3) l3 = allocate(L3_BYTES);
    pthread_mutex_unlock(&cluster_lock);
    return l3_bytes > L3_BYTES || flash_bytes > FLASH_BYTES;
}

NN_PORT_FUNCTION void nn_external_fork(void (*entry)(void *argument, int core), void *argument, int cores)
{
    require(l3 != NULL, "nn_external_open has not been called");
    run_team(entry, argument, cores, 1);
}

static void require_external_fork(void)
{
    require(team.is_external, "external transfers need nn_external_fork");
    require_core_0();
}

/* Aborts on a transfer that is not allowed. */
static int has_bytes(uint32_t address, int row_bytes, int rows, int stride, int64_t device_bytes)
{
    require_external_fork();
    require(row_bytes >= 0 && rows >= 0, "an external transfer has a negative size");
    if (row_bytes == 0 || rows == 0)
        return 0;
    const int64_t last = address + (int64_t)(rows - 1) * stride;
    require(last >= 0 && (last > address ? last : address) + row_bytes <= device_bytes,
            "an external transfer leaves its device");
    return 1;
}

NN_PORT_FUNCTION void nn_l3_read(void *l2, uint32_t address, int row_bytes, int rows, int stride)
{
    if (has_bytes(address, row_bytes, rows, stride, L3_BYTES))
        postpone((transfer){NULL, l2, l3 + address, row_bytes, rows, row_bytes, stride, 0}, &pending_external);
}

NN_PORT_FUNCTION void nn_l3_write(const void *l2, uint32_t address, int row_bytes, int rows, int stride)
{
    if (has_bytes(address, row_bytes, rows, stride, L3_BYTES))
        postpone((transfer){NULL, l3 + address, l2, row_bytes, rows, stride, row_bytes, 0}, &pending_external);
}

NN_PORT_FUNCTION void nn_flash_read(void *l2, uint32_t address, int row_bytes, int rows, int stride)
{
    if (has_bytes(address, row_bytes, rows, stride, FLASH_BYTES))
        postpone((transfer){NULL, l2, NULL, row_bytes, rows, row_bytes, stride, address}, &pending_external);
}

NN_PORT_FUNCTION void nn_external_wait(void)
{
    require_external_fork();
    complete(&pending_external);
}

NN_PORT_FUNCTION uint32_t nn_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000u + (uint32_t)(now.tv_nsec / 1000);
}
