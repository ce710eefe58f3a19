/* A simulated GAPuino: text output, exit and HyperFlash. A real board has no such output or exit register. */
#include "ports/gap8.h"

#include "nn_board.h"

enum {
    CHARACTER_OUTPUT = 0x1A110000,
    EXIT_STATUS = 0x1A1040A0,
    UDMA_CLOCKS = 0x1A102780,
    HYPER_READ_ADDRESS = 0x1A102180,
    HYPER_READ_BYTES = 0x1A102184,
    HYPER_READ_CONTROL = 0x1A102188,
    HYPER_EXTERNAL_ADDRESS = 0x1A1021A0,
    HYPER_DEVICE_BASES = 0x1A1021B8,

    HYPER_CLOCK = 1 << 3,
    HYPER_BUSY = 0x10,
    HYPER_START_WORDS = 0x14,
    FLASH_BASE = 0x01000000,
    LONGEST_READ = 0x8000,
    FAULT_STATUS = 70
};

static int line_is_open;

void nn_board_print(const char *text)
{
    if (!*text) return;
    for (; *text; text++) GAP8_REGISTER(CHARACTER_OUTPUT) = (unsigned char)*text;
    line_is_open = text[-1] != '\n';
}

/* Simulators pass on whole lines only. */
static void end_line(void)
{
    if (line_is_open) nn_board_print("\n");
}

void nn_gap8_exit(int status)
{
    end_line();
    GAP8_REGISTER(EXIT_STATUS) = 1u << 31 | (status & 0xff);
    for (;;) {
    }
}

static void print_hex(uint32_t value, int digits)
{
    while (digits--) {
        const char text[2] = {"0123456789abcdef"[value >> 4 * digits & 15], 0};
        nn_board_print(text);
    }
}

void nn_gap8_fault(uint32_t core, uint32_t address)
{
    end_line();
    if (core < GAP8_CORES) {
        nn_board_print("core ");
        print_hex(core, 1);
    } else {
        nn_board_print("controller");
    }
    if (address) {
        nn_board_print(": illegal instruction or stack overflow at 0x");
        print_hex(address, 8);
    } else {
        nn_board_print(": stack overflow");
    }
    nn_gap8_exit(FAULT_STATUS);
}

/* The uDMA writes whole, aligned words of L2, and the flash is addressed in 16-bit units. */
static void read_words(void *destination, uint32_t even_offset, size_t bytes)
{
    GAP8_REGISTER(HYPER_EXTERNAL_ADDRESS) = FLASH_BASE + even_offset;
    GAP8_REGISTER(HYPER_READ_ADDRESS) = (uintptr_t)destination;
    GAP8_REGISTER(HYPER_READ_BYTES) = bytes;
    GAP8_REGISTER(HYPER_READ_CONTROL) = HYPER_START_WORDS;
    while (GAP8_REGISTER(HYPER_READ_CONTROL) & HYPER_BUSY) {
    }
    __asm__ volatile("" ::: "memory");
}

void nn_board_read_flash(void *destination, uint32_t offset, size_t bytes)
{
    static uint32_t staging[64];
    uint8_t *next = destination;

    GAP8_REGISTER(UDMA_CLOCKS) |= HYPER_CLOCK;
    GAP8_REGISTER(HYPER_DEVICE_BASES) = FLASH_BASE >> 24;
    while (bytes) {
        const uintptr_t address = (uintptr_t)next;
        const size_t skipped = offset & 1;
        size_t count;
        if (bytes >= 4 && !skipped && address % 4 == 0 && address - GAP8_L2 < GAP8_L2_BYTES) {
            count = bytes < LONGEST_READ ? bytes & ~3u : LONGEST_READ;
            read_words(next, offset, count);
        } else {
            count = bytes < sizeof staging - skipped ? bytes : sizeof staging - skipped;
            read_words(staging, offset - skipped, (skipped + count + 3) & ~3u);
            for (size_t i = 0; i < count; i++) next[i] = ((const uint8_t *)staging)[skipped + i];
        }
        next += count;
        offset += count;
        bytes -= count;
    }
}
