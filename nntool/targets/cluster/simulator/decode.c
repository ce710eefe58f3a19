/* RV32IM, and the part of XpulpV2 that runtime/xpulp/nn_xpulp.inc encodes. */
#include "decode.h"

#include <string.h>

#include "xpulp.h"

Instruction instructions[L2_BYTES / 2 + 2];

enum { MULH_CYCLES = 5, JUMP_CYCLES = 2, EVENT_LOAD_CYCLES = 3, WFI_ENCODING = 0x10500073 };

static const uint8_t base_operations[8] = {ADD, SLL, SLT, SLTU, XOR, SRL, OR, AND};

static Operation with_constant(Instruction *instruction, Operation operation, uint32_t constant)
{
    instruction->rs2 = 0;
    instruction->constant = constant;
    return operation;
}

static Operation with_field(Instruction *instruction, Operation operation, uint32_t lowest, uint32_t bits)
{
    instruction->width = bits;
    return lowest + bits <= 32 ? with_constant(instruction, operation, lowest) : ILLEGAL;
}

static Operation decode_immediate(Instruction *instruction, uint32_t funct3, uint32_t funct7)
{
    const bool is_shift = funct3 % 4 == 1;
    if (funct3 == 5 && funct7 == 0x20) return with_constant(instruction, SRA, instruction->rs2);
    if (is_shift && funct7) return ILLEGAL;
    return with_constant(instruction, base_operations[funct3], signed_field(instruction->encoding, 20, 12));
}

static Operation decode_register(Instruction *instruction, uint32_t funct3, uint32_t funct7)
{
    const uint32_t second = instruction->rs2;
    if (funct7 >= 0x60) return funct3 < 3 ? with_field(instruction, EXTRACT + funct3, second, funct7 - 0x5f) : ILLEGAL;
    switch (funct7) {
    case 0x00: return base_operations[funct3];
    case 0x01: return MUL + funct3;
    case 0x02: return funct3 >= 4 ? MIN + funct3 - 4 : !funct3 && !second ? ABS : ILLEGAL;
    case 0x08:
        if (funct3 == 1 && !second) return FIND_LAST_ONE;
        if (funct3 < 4 || second) return ILLEGAL;
        return with_field(instruction, funct3 & 1 ? EXTRACTU : EXTRACT, 0, funct3 & 2 ? 8 : 16);
    case 0x0a:
        if (funct3 == 5 || funct3 == 6) return CLIP + funct3 - 5;
        if (funct3 != 1 && funct3 != 2) return ILLEGAL;
        return with_constant(instruction, CLIP + funct3 - 1, second ? (1u << (second - 1)) - 1 : 0);
    case 0x20: return funct3 == 0 ? SUB : funct3 == 5 ? SRA : ILLEGAL;
    case 0x21: return funct3 < 2 ? MAC + funct3 : ILLEGAL;
    default: return ILLEGAL;
    }
}

static Operation decode_load(Instruction *instruction, uint32_t funct3, uint32_t funct7)
{
    uint32_t kind = funct3;
    if (funct3 == 7) kind = funct7 % 8 ? 7 : funct7 / 8;
    else with_constant(instruction, LOAD, signed_field(instruction->encoding, 20, 12));
    if (funct3 == 6 && instruction->incremented == DISCARD) return EVENT_LOAD;
    if (kind == 3 || kind > 5) return ILLEGAL;
    instruction->width = 1 << kind % 4;
    instruction->is_signed = kind < 2;
    return kind == 2 ? LOAD_WORD : kind == 0 ? LOAD_BYTE : LOAD;
}

static Operation decode_store(Instruction *instruction, uint32_t funct3, uint32_t funct7)
{
    const uint32_t low = instruction->rd;
    instruction->rd = instruction->rs2;
    if (funct3 >= 4) instruction->rs2 = low;
    else with_constant(instruction, STORE, signed_field(funct7, 0, 7) << 5 | low);
    if (funct3 % 4 == 3 || (funct3 >= 4 && funct7)) return ILLEGAL;
    instruction->width = 1 << funct3 % 4;
    return instruction->width == 4 ? STORE_WORD : instruction->width == 1 ? STORE_BYTE : STORE;
}

static Operation decode_branch(Instruction *instruction, uint32_t funct3, uint32_t word)
{
    static const uint8_t branches[8] = {BEQ, BNE, ILLEGAL, ILLEGAL, BLT, BGE, BLTU, BGEU};
    instruction->constant = branch_offset(word);
    return branches[funct3];
}

static Operation decode_fixed_point(uint32_t funct3, uint32_t funct7)
{
    if (funct3 % 4 == 0) return funct7 & 0x40 ? HALF_PRODUCT : ILLEGAL;
    if (funct3 % 4 == 1) return funct3 == 1 && (funct7 == 0x40 || funct7 == 0x60) ? HALF_PRODUCT : ILLEGAL;
    if (funct7 == 0x20 && funct3 % 4 == 2) return funct3 == 2 ? ADD_SHIFT_BY_REGISTER : ADD_ROUND_BY_REGISTER;
    return funct7 & 0x20 && funct7 & 0x1f ? ILLEGAL : SHIFTED_SUM;
}

static Operation decode_vector(Instruction *instruction, uint32_t funct3, uint32_t funct7)
{
    if (!is_known_vector(instruction->encoding)) return ILLEGAL;
    if (funct3 == 1 && funct7 == 0x4c) return DOT_BYTES;
    if (funct3 == 1 && funct7 == 0x5c) return ADD_DOT_BYTES;
    return funct3 >= 6 ? with_constant(instruction, VECTOR, vector_constant(instruction->encoding)) : VECTOR;
}

static Operation decode_operation(Instruction *instruction, uint32_t address)
{
    const uint32_t word = instruction->encoding, funct3 = field(word, 12, 3), funct7 = field(word, 25, 7);
    const uint32_t opcode = field(word, 0, 7);
    instruction->incremented = opcode == 0x0b || opcode == 0x2b ? instruction->rs1 : DISCARD;
    if (!instruction->incremented) return ILLEGAL;
    switch (opcode) {
    case 0x03:
    case 0x0b: return decode_load(instruction, funct3, funct7);
    case 0x23:
    case 0x2b: return decode_store(instruction, funct3, funct7);
    case 0x13: return decode_immediate(instruction, funct3, funct7);
    case 0x33: return decode_register(instruction, funct3, funct7);
    case 0x57: return decode_vector(instruction, funct3, funct7);
    case 0x5b: return decode_fixed_point(funct3, funct7);
    case 0x63: return decode_branch(instruction, funct3, word);
    case 0x17: /* auipc */
    case 0x37: /* lui */
        instruction->rs1 = 0;
        return with_constant(instruction, ADD, (word & ~0xfffu) + (opcode == 0x17 ? address : 0));
    case 0x0f: /* fence: accesses are in order anyway */
        instruction->rd = instruction->rs1 = 0;
        return funct3 ? ILLEGAL : with_constant(instruction, ADD, 0);
    case 0x67: return funct3 ? ILLEGAL : with_constant(instruction, JUMP_REGISTER, signed_field(word, 20, 12));
    case 0x6f:
        instruction->rs1 = 0;
        return with_constant(instruction, JUMP, jump_offset(word));
    case 0x73:
        if (word == WFI_ENCODING) return with_constant(instruction, WAIT_FOR_INTERRUPT, 0);
        return funct3 % 4 ? with_constant(instruction, CSR, field(word, 20, 12)) : ILLEGAL;
    case 0x7b:
        if (funct3 != 4 || instruction->rd > 1) return ILLEGAL;
        return with_constant(instruction, LOOP_SETUP, 2 * field(word, 20, 12));
    default: return ILLEGAL;
    }
}

static bool is_store(Operation operation) { return operation >= STORE_WORD && operation <= STORE; }

static bool reads_rd(const Instruction *instruction)
{
    switch (instruction->operation) {
    case MAC:
    case MSU:
    case INSERT:
    case ADD_SHIFT_BY_REGISTER:
    case ADD_ROUND_BY_REGISTER:
    case ADD_DOT_BYTES: return true;
    case SHIFTED_SUM: return field(instruction->encoding, 30, 1);
    case HALF_PRODUCT: return field(instruction->encoding, 12, 1);
    case VECTOR: return vector_reads_rd(instruction->encoding);
    default: return is_store(instruction->operation);
    }
}

bool waits_for(const Instruction *instruction, uint32_t late)
{
    const uint32_t third_input = reads_rd(instruction) ? instruction->rd : 0;
    return late && (instruction->rs1 == late || instruction->rs2 == late || third_input == late);
}

/* A stall belongs to two neighbours in memory, so it is paid after a jump to the second one too. */
static void add_timing(Instruction *instruction)
{
    const Operation operation = instruction->operation;
    const bool stalls = waits_for(instruction, instruction->late_register), is_mulh = operation >= MULH && operation <= MULHU;

    if (is_mulh) instruction->cycles = MULH_CYCLES + MULH_STALL_CYCLES * stalls;
    else if (operation == MUL) instruction->cycles = MUL_CYCLES + stalls;
    else if (operation == JUMP || operation == JUMP_REGISTER) instruction->cycles = JUMP_CYCLES + stalls;
    else if (operation == EVENT_LOAD) instruction->cycles = EVENT_LOAD_CYCLES + stalls;
    else instruction->cycles = 1 + stalls;

    const bool is_load = operation == EVENT_LOAD || (operation >= LOAD_WORD && operation <= LOAD);
    if (is_load || operation == MUL || (is_mulh && IS_MULH_LATE))
        instruction[instruction->bytes / 2].late_register = instruction->rd;
}

/* Returns the instruction at `*address` in its 32-bit form, and moves past it. */
static uint32_t read_instruction(uint32_t *address)
{
    uint32_t word = 0;
    if (is_in_l2(*address)) memcpy(&word, &l2[*address - L2_BASE], sizeof word);
    *address += word % 4 == 3 ? 4 : 2;
    return word % 4 == 3 ? word : expand_compressed(word & 0xffff);
}

/* On the RTL of RI5CY 3725c32, an instruction that waits for a load outlives the taken branch before it. */
static void look_past_load(uint32_t loaded, uint32_t address)
{
    enum { BRANCH_OPCODE = 0x63, JALR_OPCODE = 0x67 };
    Instruction *next = instruction_at(address);
    const uint32_t branch = read_instruction(&address), jump = read_instruction(&address);
    if (field(branch, 0, 7) != BRANCH_OPCODE || field(branch, 15, 5) == loaded || field(branch, 20, 5) == loaded) return;
    next->follows_load_of_callee = field(jump, 0, 7) == JALR_OPCODE && field(jump, 15, 5) == loaded;
}

void decode(uint32_t address)
{
    Instruction *instruction = instruction_at(address);
    uint32_t end = address;
    const uint32_t word = read_instruction(&end);
    instruction->bytes = end - address;
    instruction->encoding = word;
    instruction->rd = field(word, 7, 5);
    instruction->rs1 = field(word, 15, 5);
    instruction->rs2 = field(word, 20, 5);
    instruction->operation = decode_operation(instruction, address);
    add_timing(instruction);
    if (instruction->operation == LOAD_WORD) look_past_load(instruction->rd, end);
    if (!instruction->rd && !is_store(instruction->operation) && instruction->operation != LOOP_SETUP)
        instruction->rd = DISCARD;
}
