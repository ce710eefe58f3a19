/* Instructions in the form that the cores execute. Each is decoded once, when it is first fetched. */
#ifndef DECODE_H
#define DECODE_H

#include <stdbool.h>
#include <stdint.h>

#include "encoding.h"
#include "memory.h"

typedef enum {
    UNDECODED,
    ILLEGAL,
    /* rd = f(rs1, b), where b is rs2 + constant and the decoder has zeroed one of the two. */
    ADD, SUB, SLL, SRL, SRA, SLT, SLTU, XOR, OR, AND,
    MUL, MULH, MULHSU, MULHU, DIV, DIVU, REM, REMU,
    MAC, MSU, MIN, MINU, MAX, MAXU, CLIP, CLIPU, ABS, FIND_LAST_ONE, EXTRACT, EXTRACTU, INSERT,
    ADD_SHIFT_BY_REGISTER, ADD_ROUND_BY_REGISTER, DOT_BYTES, ADD_DOT_BYTES,
    /* Rarer XpulpV2 families, which xpulp.c tells apart by their encoding. */
    SHIFTED_SUM, HALF_PRODUCT, VECTOR,
    /* The address is rs1 + b, or rs1 before a post-increment by b. A store's data is in rd. */
    LOAD_WORD, LOAD_BYTE, LOAD, STORE_WORD, STORE_BYTE, STORE, EVENT_LOAD,
    CSR, WAIT_FOR_INTERRUPT, LOOP_SETUP,
    JUMP, JUMP_REGISTER, BEQ, BNE, BLT, BGE, BLTU, BGEU
} Operation;

enum { FIRST_BRANCH = JUMP, DISCARD = 32 /* the register that takes writes to x0 */ };

typedef struct {
    uint8_t operation;
    uint8_t rd, rs1, rs2;
    uint8_t incremented; /* rs1 for a post-increment, else DISCARD */
    uint8_t width;       /* bytes of an access, bits of a field */
    uint8_t bytes;
    uint8_t cycles; /* with the stalls that are known at decoding */
    uint8_t late_register; /* what the instruction just before this one delivers a cycle late */
    bool is_signed, ends_loop;
    bool follows_load_of_callee; /* a branch, with a jump through the register just loaded after it */
    uint32_t constant;
    uint32_t encoding;
} Instruction;

extern Instruction instructions[L2_BYTES / 2 + 2];

static inline Instruction *instruction_at(uint32_t address) { return &instructions[(address - L2_BASE) / 2]; }

void decode(uint32_t address);

/* Whether an instruction reads the register that the one before it delivers late. */
bool waits_for(const Instruction *instruction, uint32_t late);

#endif
