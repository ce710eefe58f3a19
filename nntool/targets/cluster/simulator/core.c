/* Executes instructions. Each takes effect in its first cycle, and its cost delays the core's next one. */
#include "core.h"

#include <string.h>

#include "chip.h"
#include "report.h"
#include "rv32im.h"
#include "xpulp.h"

#define INLINE static inline __attribute__((always_inline))

enum { TAKEN_BRANCH_PENALTY = 2, CSR_STACK_CHECK = 0x7D0, CSR_STACK_START, CSR_STACK_END, CSR_HART_ID = 0xF14 };

Core cores[CLUSTER_CORES + 1];

INLINE void check_stack(const Core *core, uint32_t address)
{
    if (!core->checks_stack) return;
    if (address < core->stack_start || core->x[SP] < core->stack_start)
        fault(core, "stack overflow: its stack has %u bytes", core->stack_end - core->stack_start);
    if (address >= core->stack_end) fault(core, "access to 0x%08x, above its stack", address);
}

/* What a core waits for a word of any memory. */
INLINE Cycle word_latency(const Core *core, uint32_t address)
{
    if (!is_in_l1(address)) return memory_latency(is_in_cluster(core), address, 1);
    return bank_latency(address) + (is_in_cluster(core) ? 0 : CONTROLLER_L1_LATENCY);
}

static void finish_straddling_access(Event *event)
{
    Core *core = (Core *)event;
    event->run = NULL;
    schedule(event, 1 + word_latency(core, core->second_word));
}

/* Any load or store. Returns its latency. */
static Cycle access_anywhere(Core *core, const Instruction *instruction, uint32_t address, bool is_store)
{
    const uint32_t bytes = instruction->operation == EVENT_LOAD ? 4 : instruction->width;
    uint32_t *data = &core->x[instruction->rd];
    uint8_t *memory = memory_at(address, bytes);
    if (!memory) return access_device(core, address, bytes, is_store, data);

    if (is_store) {
        memcpy(memory, data, bytes);
    } else {
        *data = 0;
        memcpy(data, memory, bytes);
        if (instruction->is_signed) *data = signed_field(*data, 0, 8 * bytes);
    }
    const Cycle latency = word_latency(core, address);
    if (address % 4 + bytes <= 4) return latency;

    if (instruction->is_signed) fault(core, "signed halfword load across two words, which GVSoC gets wrong");
    core->second_word = address + bytes - 1;
    core->event.run = finish_straddling_access;
    schedule(&core->event, 1 + latency);
    return SUSPENDED;
}

/* With `bytes` other than 0, aligned accesses to L1 take a short cut. */
INLINE Cycle access(Core *core, const Instruction *instruction, uint32_t base, uint32_t offset, int bytes,
                    bool is_store)
{
    const uint32_t address = instruction->incremented == DISCARD ? base + offset : base;
    Cycle latency;
    if (instruction->rs1 == SP) check_stack(core, address);
    if (bytes && is_in_l1(address) && address % bytes == 0) {
        uint8_t *memory = &l1[address - L1_BASE];
        uint32_t *data = &core->x[instruction->rd];
        if (is_store) memcpy(memory, data, bytes);
        else if (bytes == 1) *data = (int8_t)*memory;
        else memcpy(data, memory, bytes);
        latency = word_latency(core, address);
    } else {
        latency = access_anywhere(core, instruction, address, is_store);
    }
    core->x[instruction->incremented] = base + offset;
    return latency;
}

static uint32_t access_csr(Core *core, const Instruction *instruction)
{
    const uint32_t funct3 = field(instruction->encoding, 12, 3), number = instruction->constant;
    const uint32_t operand = funct3 & 4 ? instruction->rs1 : core->x[instruction->rs1];
    if (number == CSR_HART_ID) return is_in_cluster(core) ? core->index : CONTROLLER_HART_ID;
    if (!HAS_STACK_CHECK || number < CSR_STACK_CHECK || number > CSR_STACK_END)
        fault(core, "unknown CSR 0x%03x", number);

    uint32_t *csr = number == CSR_STACK_CHECK ? &core->checks_stack
                    : number == CSR_STACK_START ? &core->stack_start
                                                : &core->stack_end;
    const uint32_t old = *csr;
    *csr = funct3 % 4 == 1 ? operand : funct3 % 4 == 2 ? old | operand : old & ~operand;
    return old;
}

static void set_up_loop(Core *core, const Instruction *instruction, uint32_t count)
{
    const Loop loop = {core->pc + 4, core->pc + instruction->constant, count};
    if (loop.last <= loop.start) fault(core, "hardware loop of fewer than two instructions");
    if (!count) fault(core, "hardware loop with a count of 0");
    if (!is_in_l2(loop.last)) fault(core, "hardware loop that ends outside L2");
    if (core->loops[!instruction->rd].count && core->loops[!instruction->rd].last == loop.last)
        fault(core, "two hardware loops that end at one instruction");
    instruction_at(loop.last)->ends_loop = true;
    core->loops[instruction->rd] = loop;
}

/* The vendors' compilers keep to these rules. A loop that is left stays armed. */
INLINE void check_jump(const Core *core, const Instruction *instruction, uint32_t target)
{
    if (instruction->follows_load_of_callee)
        fault(core, "taken branch between a load and a jump through its register: the core also takes that jump");
    for (const Loop *loop = core->loops; loop < core->loops + 2; loop++)
        if (loop->count && (target < loop->start || target > loop->last)) fault(core, "jump out of a hardware loop");
}

INLINE uint32_t after_loop_end(Core *core, const Instruction *instruction, uint32_t next)
{
    if (instruction->operation >= FIRST_BRANCH) fault(core, "hardware loop that ends in a branch");
    for (Loop *loop = core->loops; loop < core->loops + 2; loop++)
        if (loop->count && loop->last == core->pc && --loop->count) return loop->start;
    return next;
}

static Cycle division_latency(Operation operation, uint32_t divisor)
{
    const bool is_negative = (operation == DIV || operation == REM) && (int32_t)divisor < 0;
    return is_negative ? __builtin_clz(-divisor) + 1 : divisor ? __builtin_clz(divisor) + 2 : 34;
}

INLINE int32_t clamp(int32_t value, int32_t lowest, int32_t highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* A core asks for the next line as soon as four bytes at `address` reach into it, whatever the instruction's size. */
INLINE void fetch(Core *core, uint32_t address)
{
    if (address - core->line > LINE_BYTES - 4) {
        if (!is_in_l2(address)) fault(core, "jump to 0x%08x, which is not in L2", address);
        if (address - core->line >= LINE_BYTES) {
            core->line = address - address % LINE_BYTES;
            core->fetch_stall = fetch_line(core->cache, core->line);
        }
        if (address - core->line > LINE_BYTES - 4) {
            core->line += LINE_BYTES;
            core->fetch_stall = fetch_line(core->cache, core->line);
        }
    }
    core->pc = address;
    core->instruction = instruction_at(address);
    if (core->instruction->operation == UNDECODED) decode(address);
    core->operation = core->instruction->operation;
}

/* Returns the cycles until the next instruction, or SUSPENDED. */
INLINE Cycle step(Core *core)
{
    const Instruction *instruction = core->instruction;
    const uint32_t a = core->x[instruction->rs1], rs2 = core->x[instruction->rs2], b = rs2 + instruction->constant;
    uint32_t *d = &core->x[instruction->rd];
    uint32_t next = core->pc + instruction->bytes;
    Cycle latency = 0;

#define BRANCH_IF(condition) \
    if (condition) next = core->pc + instruction->constant, latency = TAKEN_BRANCH_PENALTY, check_jump(core, instruction, next)

    switch (core->operation) {
    RV32IM_CASES(d, a, b)
    case DIV:
    case DIVU:
    case REM:
    case REMU:
        latency = division_latency(instruction->operation, b);
        *d = divide(instruction->operation, a, b);
        break;

    case MAC: *d += a * b; break;
    case MSU: *d -= a * b; break;
    case MIN: *d = (int32_t)a < (int32_t)b ? a : b; break;
    case MINU: *d = a < b ? a : b; break;
    case MAX: *d = (int32_t)a > (int32_t)b ? a : b; break;
    case MAXU: *d = a > b ? a : b; break;
    case CLIP:
    case CLIPU:
        if ((int32_t)b < 0) fault(core, "clip to a negative bound");
        *d = clamp(a, instruction->operation == CLIP ? ~b : 0, b);
        break;
    case ABS: *d = (int32_t)a < 0 ? -a : a; break;
    case FIND_LAST_ONE: *d = a ? 31 - __builtin_clz(a) : 32; break;
    case EXTRACT: *d = signed_field(a, b, instruction->width); break;
    case EXTRACTU: *d = field(a, b, instruction->width); break;
    case INSERT: *d = with_bits(*d, b, instruction->width, a); break;
    case ADD_SHIFT_BY_REGISTER: *d = (int32_t)(*d + a) >> b % 32; break;
    case ADD_ROUND_BY_REGISTER: *d = (int32_t)(*d + a + rounding_half(b)) >> b % 32; break;
    case DOT_BYTES: *d = dot_bytes(a, b); break;
    case ADD_DOT_BYTES: *d += dot_bytes(a, b); break;
    case SHIFTED_SUM: *d = shifted_sum(instruction->encoding, *d, a, b); break;
    case HALF_PRODUCT: *d = half_product(instruction->encoding, *d, a, b); break;
    case VECTOR: *d = vector(instruction->encoding, *d, a, b); break;

    case LOAD_WORD: latency = access(core, instruction, a, b, 4, false); break;
    case LOAD_BYTE: latency = access(core, instruction, a, b, 1, false); break;
    case LOAD:
    case EVENT_LOAD: latency = access(core, instruction, a, b, 0, false); break;
    case STORE_WORD: latency = access(core, instruction, a, b, 4, true); break;
    case STORE_BYTE: latency = access(core, instruction, a, b, 1, true); break;
    case STORE: latency = access(core, instruction, a, b, 0, true); break;

    case CSR: *d = access_csr(core, instruction); break;
    case WAIT_FOR_INTERRUPT: latency = wait_for_interrupt(core); break;
    case LOOP_SETUP: set_up_loop(core, instruction, a); break;
    case JUMP:
        if (!b) latency = SUSPENDED; /* no interrupt is ever taken, so a jump to itself never ends */
        *d = next;
        next = core->pc + b;
        check_jump(core, instruction, next);
        break;
    case JUMP_REGISTER:
        *d = next;
        next = (a + b) & ~1u;
        check_jump(core, instruction, next);
        break;
    case BEQ: BRANCH_IF(a == rs2); break;
    case BNE: BRANCH_IF(a != rs2); break;
    case BLT: BRANCH_IF((int32_t)a < (int32_t)rs2); break;
    case BGE: BRANCH_IF((int32_t)a >= (int32_t)rs2); break;
    case BLTU: BRANCH_IF(a < rs2); break;
    case BGEU: BRANCH_IF(a >= rs2); break;

    case UNDECODED:
    case ILLEGAL: {
        uint32_t bits = 0;
        memcpy(&bits, &l2[core->pc - L2_BASE], instruction->bytes);
        fault(core, "unknown instruction 0x%0*x", 2 * instruction->bytes, bits);
    }
    default: __builtin_unreachable();
    }

    if (instruction->ends_loop) {
        next = after_loop_end(core, instruction, next);
        if (STALLS_ACROSS_LOOPS && next < core->pc && latency != SUSPENDED)
            latency += waits_for(instruction_at(next), instruction[instruction->bytes / 2].late_register);
    }
    const Cycle cycles = instruction->cycles + core->fetch_stall + latency;
    if (is_profiling && is_in_cluster(core)) count_in_profile(core, latency == SUSPENDED);
    core->fetch_stall = 0;
    fetch(core, next);
    return latency == SUSPENDED ? SUSPENDED : cycles;
}

INLINE void run_inlined(Event *event)
{
    if (event->run) {
        event->is_requested = false;
        event->run(event);
    } else {
        const Cycle cycles = step((Core *)event);
        if (cycles != SUSPENDED) schedule(event, cycles);
    }
}

static void run_event(Event *event) { run_inlined(event); }

void start_core(int index, uint32_t address)
{
    Core *core = &cores[index];
    if (core->cache) return;
    core->index = index;
    core->event.is_outside = !is_in_cluster(core);
    core->cache = cache_of(core);
    fetch(core, address);
    schedule(&core->event, 1);
}

void run_cores(void)
{
    for (;;) {
        Event *next = next_cluster_events(run_event);
        if (!next) report_deadlock();
        while (next) {
            Event *event = next;
            next = event->next;
            run_inlined(event);
        }
    }
}
