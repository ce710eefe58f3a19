/* The uDMA's HyperBus, with a RAM and a read-only flash. Its registers are the chip's. */
#include <string.h>

#include "chip.h"
#include "report.h"
#include "trace.h"

enum { RAM_BYTES = 8 << 20, ERASED = 0xff, LONGEST_BURST = 512, WORDS_FETCHED_AHEAD = 8 };

static uint8_t ram[RAM_BYTES + 2]; /* a last word may straddle the end */
static const uint8_t *flash;
static size_t flash_bytes;

static Burst burst; /* what is left of it */

static struct {
    bool is_running;
    bool is_channel_free;   /* a write's is, once its last word has come from L2 */
    uint32_t fetched, sent; /* a write's words */
    Cycle arrivals[WORDS_FETCHED_AHEAD];
} transfer;

void attach_flash(const uint8_t *image, size_t bytes)
{
    flash = image;
    flash_bytes = bytes;
}

bool is_bus_busy(void) { return transfer.is_running; }

bool is_channel_busy(bool is_writing)
{
    return transfer.is_running && burst.is_writing == is_writing && !transfer.is_channel_free;
}

static uint8_t external_byte(uint32_t address)
{
    if (!burst.is_flash) return ram[address];
    return address < flash_bytes ? flash[address] : ERASED;
}

/* Moves past the next word, and returns the latency of L2. */
static Cycle advance(void)
{
    const Cycle latency = memory_latency(false, burst.address, 4);
    burst.address += 4;
    burst.external += 4;
    burst.bytes -= burst.bytes < 4 ? burst.bytes : 4;
    return latency;
}

static void end_transfer(void)
{
    transfer.is_running = false;
    TRACE(now, "end external 0");
}

/* A read brings a byte in each cycle. */
static void receive_word(Event *event)
{
    uint8_t *word = memory_at(burst.address, 4);
    for (uint32_t i = 0; i < 4; i++) word[i] = external_byte(burst.external + i);
    advance();
    if (burst.bytes) schedule(event, 4);
    else end_transfer();
}

static void fetch_ahead(void)
{
    while (burst.bytes && transfer.fetched - transfer.sent < WORDS_FETCHED_AHEAD) {
        memcpy(&ram[burst.external], memory_at(burst.address, 4), burst.bytes < 4 ? burst.bytes : 4);
        transfer.arrivals[transfer.fetched++ % WORDS_FETCHED_AHEAD] = now + advance() + 1;
    }
}

static Cycle cycles_until_fetched(uint32_t word)
{
    const Cycle arrival = transfer.arrivals[word % WORDS_FETCHED_AHEAD];
    return arrival > now ? arrival - now : 0;
}

static void send_word(Event *event)
{
    transfer.sent++;
    transfer.is_channel_free = !burst.bytes && !cycles_until_fetched(transfer.fetched - 1);
    fetch_ahead();
    if (transfer.sent < transfer.fetched) schedule(event, cycles_until_fetched(transfer.sent) + HYPER_WRITE_CYCLES);
    else end_transfer();
}

void start_burst(const Core *core, Burst wanted)
{
    static Event receive = {.run = receive_word, .is_outside = true}, send = {.run = send_word, .is_outside = true};
    if (transfer.is_running) fault(core, "HyperBus transfer started while another is running");
    burst = wanted;
    transfer.is_running = true;
    transfer.is_channel_free = false;
    transfer.fetched = transfer.sent = 0;

    if (!burst.bytes || burst.address % 4 || burst.external % 2)
        fault(core, "HyperBus transfer that is empty, or not aligned to 4 bytes in L2 and 2 outside");
    if (burst.bytes > LONGEST_BURST || (burst.bytes % 4 && !(burst.bytes == 2 && burst.is_writing)))
        fault(core, "HyperBus transfer of %u bytes: it takes whole words, up to %d bytes", burst.bytes, LONGEST_BURST);
    if (!is_in_l2(burst.address) || !memory_at(burst.address, burst.bytes))
        fault(core, "HyperBus transfer of %u bytes at 0x%08x is not inside L2", burst.bytes, burst.address);
    if ((uint64_t)burst.external + (burst.bytes > 2 ? burst.bytes - 2 : 2) > (burst.is_flash ? FLASH_BYTES : RAM_BYTES))
        fault(core, "HyperBus transfer of %u bytes at 0x%08x runs past the device", burst.bytes, burst.external);
    if (burst.is_flash && burst.is_writing) fault(core, "writing to HyperFlash is not modelled");
    TRACE(now, "begin external 0 %d %d %u", burst.is_flash, burst.is_writing, burst.bytes);
    if (burst.is_writing) {
        fetch_ahead();
        schedule(&send, cycles_until_fetched(0) + burst.opening_cycles + 4);
    } else {
        schedule(&receive, burst.opening_cycles + 4);
    }
}
