/* XpulpV2 instructions for stock assemblers, which do not know them. Include this first in a .S file.
 *
 * A macro is named after its mnemonic, with `_` for `.`, and takes ABI register names. */
#ifndef NN_XPULP_INC
#define NN_XPULP_INC

/* A hardware loop encodes its own length, so the linker must not shorten the code. */
.option norelax

.set .Lnn_register_count, 0
.irp name, zero,ra,sp,gp,tp,t0,t1,t2,s0,s1,a0,a1,a2,a3,a4,a5,a6,a7,s2,s3,s4,s5,s6,s7,s8,s9,s10,s11,t3,t4,t5,t6
    .set .Lnn_\name, .Lnn_register_count
    .set .Lnn_register_count, .Lnn_register_count + 1
.endr
.set .Lnn_fp, 8

.macro nn_require value, lowest, highest
    .if ((\value) < (\lowest)) || ((\value) > (\highest))
        .error "XpulpV2 immediate out of range"
    .endif
.endm

/* `upper` is bits 20 to 31. An unknown register name fails in `nn_require`. */
.macro nn_encode opcode, funct3, low, first, upper
    nn_require (\low), 0, 31
    nn_require (\first), 0, 31
    .word (\opcode) | ((\low) << 7) | ((\funct3) << 12) | ((\first) << 15) | (((\upper) & 0xfff) << 20)
.endm

.macro nn_encode_r opcode, funct3, funct7, low, first, second
    nn_require (\second), 0, 31
    nn_encode \opcode, \funct3, \low, \first, (((\funct7)<<5)|(\second))
.endm

/* NAME rd, rs1, rs2 */
.macro nn_define_binary name, opcode, funct3, funct7
    .macro \name rd, rs1, rs2
        nn_encode_r \opcode, \funct3, \funct7, .Lnn_\rd, .Lnn_\rs1, .Lnn_\rs2
    .endm
.endm

nn_define_binary p_mac,    0x33, 0, 0x21 /* rd += rs1 * rs2 */
nn_define_binary p_msu,    0x33, 1, 0x21 /* rd -= rs1 * rs2 */
nn_define_binary p_min,    0x33, 4, 0x02
nn_define_binary p_minu,   0x33, 5, 0x02
nn_define_binary p_max,    0x33, 6, 0x02
nn_define_binary p_maxu,   0x33, 7, 0x02
nn_define_binary p_clipr,  0x33, 5, 0x0a /* to -rs2 - 1 .. rs2 */
nn_define_binary p_clipur, 0x33, 6, 0x0a /* to 0 .. rs2 */
nn_define_binary p_addnr,  0x5b, 2, 0x20 /* rd = (rd + rs1) >> rs2; the sum wraps */
nn_define_binary p_addunr, 0x5b, 2, 0x60 /* the same with a logical shift */
nn_define_binary p_addrnr, 0x5b, 6, 0x20 /* rd = (rd + rs1 + half) >> rs2 */
nn_define_binary p_subnr,  0x5b, 3, 0x20
nn_define_binary p_subrnr, 0x5b, 7, 0x20
nn_define_binary p_muls,   0x5b, 0, 0x40 /* signed low halves */
nn_define_binary p_mulhhs, 0x5b, 0, 0x60 /* signed high halves */
nn_define_binary p_macs,   0x5b, 1, 0x40
nn_define_binary p_machhs, 0x5b, 1, 0x60

/* NAME rd, rs1, constant, with a constant of six bits */
.macro nn_define_constant name, funct3, funct7, lowest, highest
    .macro \name rd, rs1, constant
        nn_require (\constant), \lowest, \highest
        nn_encode_r 0x57, \funct3, (\funct7|((\constant)&1)), .Lnn_\rd, .Lnn_\rs1, (((\constant)&63)>>1)
    .endm
.endm

/* pv_NAME_b and pv_NAME_h work on four bytes and two halves. With _sc, rs2's lowest lane fills all lanes;
 * with _sci, a constant does. */
.macro nn_define_lanes name, funct7, lowest, highest
    nn_define_binary pv_\name\()_h,    0x57, 0, \funct7
    nn_define_binary pv_\name\()_b,    0x57, 1, \funct7
    nn_define_binary pv_\name\()_sc_h, 0x57, 4, \funct7
    nn_define_binary pv_\name\()_sc_b, 0x57, 5, \funct7
    nn_define_constant pv_\name\()_sci_h, 6, \funct7, \lowest, \highest
    nn_define_constant pv_\name\()_sci_b, 7, \funct7, \lowest, \highest
.endm

nn_define_lanes add,     0x00, -32, 31
nn_define_lanes sub,     0x04, -32, 31
nn_define_lanes min,     0x10, -32, 31
nn_define_lanes minu,    0x14, 0, 63
nn_define_lanes max,     0x18, -32, 31
nn_define_lanes maxu,    0x1c, 0, 63
nn_define_lanes srl,     0x20, 0, 15
nn_define_lanes sra,     0x24, 0, 15
nn_define_lanes sll,     0x28, 0, 15
nn_define_lanes or,      0x2c, -32, 31
nn_define_lanes xor,     0x30, -32, 31
nn_define_lanes and,     0x34, -32, 31
nn_define_lanes dotup,   0x40, 0, 63
nn_define_lanes dotusp,  0x44, -32, 31 /* rs1 unsigned, rs2 signed */
nn_define_lanes dotsp,   0x4c, -32, 31
nn_define_lanes sdotup,  0x50, 0, 63 /* the s forms add to rd */
nn_define_lanes sdotusp, 0x54, -32, 31
nn_define_lanes sdotsp,  0x5c, -32, 31

/* The constant is a lane. */
nn_define_constant pv_extract_h,  6, 0x3c, 0, 1
nn_define_constant pv_extract_b,  7, 0x3c, 0, 3
nn_define_constant pv_extractu_h, 6, 0x48, 0, 1
nn_define_constant pv_extractu_b, 7, 0x48, 0, 3
nn_define_constant pv_insert_h,   6, 0x58, 0, 1
nn_define_constant pv_insert_b,   7, 0x58, 0, 3

nn_define_binary pv_shuffle_h,  0x57, 0, 0x60
nn_define_binary pv_shuffle_b,  0x57, 1, 0x60 /* byte i = rs1[byte i of rs2] */
nn_define_binary pv_shuffle2_h, 0x57, 0, 0x64
nn_define_binary pv_shuffle2_b, 0x57, 1, 0x64 /* selectors 0 to 3 take from rd, 4 to 7 from rs1 */
nn_define_binary pv_pack_h,     0x57, 0, 0x68 /* rs1 is the upper half */
nn_define_binary pv_packhi_b,   0x57, 1, 0x6c /* byte 3 = rs1, byte 2 = rs2; the rest of rd stays */
nn_define_binary pv_packlo_b,   0x57, 1, 0x70 /* byte 1 = rs1, byte 0 = rs2; the rest of rd stays */

/* NAME rd, rs1 */
.macro nn_define_unary name, funct3, funct7
    .macro \name rd, rs1
        nn_encode_r 0x33, \funct3, \funct7, .Lnn_\rd, .Lnn_\rs1, 0
    .endm
.endm

nn_define_unary p_abs,   0, 0x02
nn_define_unary p_fl1,   1, 0x08 /* the place of the highest set bit, or 32 for 0 */
nn_define_unary p_exths, 4, 0x08
nn_define_unary p_exthz, 5, 0x08
nn_define_unary p_extbs, 6, 0x08
nn_define_unary p_extbz, 7, 0x08

/* NAME rd, rs1, rs2, shift: rd = (rs1 +- rs2) >> shift. With `u` the shift is logical; `r` adds half first. */
.macro nn_define_shifted name, funct3, funct7
    .macro \name rd, rs1, rs2, shift
        nn_require (\shift), 0, 31
        nn_encode_r 0x5b, \funct3, (\funct7|(\shift)), .Lnn_\rd, .Lnn_\rs1, .Lnn_\rs2
    .endm
.endm

nn_define_shifted p_addn,   2, 0x00
nn_define_shifted p_addun,  2, 0x40
nn_define_shifted p_addrn,  6, 0x00
nn_define_shifted p_addurn, 6, 0x40
nn_define_shifted p_subn,   3, 0x00
nn_define_shifted p_subrn,  7, 0x00

/* The same for the product of the signed low halves or, with `hh`, the high ones. */
nn_define_shifted p_mulsn,    0, 0x40
nn_define_shifted p_mulhhsn,  0, 0x60
nn_define_shifted p_mulsrn,   4, 0x40
nn_define_shifted p_mulhhsrn, 4, 0x60

/* To -2^(bits-1) .. 2^(bits-1) - 1, so 8 gives int8. */
.macro p_clip rd, rs1, bits
    nn_encode_r 0x33, 1, 0x0a, .Lnn_\rd, .Lnn_\rs1, (\bits)
.endm

/* To 0 .. 2^(bits-1) - 1, so 9 gives uint8. */
.macro p_clipu rd, rs1, bits
    nn_encode_r 0x33, 2, 0x0a, .Lnn_\rd, .Lnn_\rs1, (\bits)
.endm

/* NAME rd, rs1, bits, offset. `bits` is the field's width; the vendor's assembler takes one less. */
.macro nn_define_field name, funct3
    .macro \name rd, rs1, bits, offset
        nn_require (\bits), 1, (32-(\offset))
        nn_encode_r 0x33, \funct3, (0x5f+(\bits)), .Lnn_\rd, .Lnn_\rs1, (\offset)
    .endm
.endm

nn_define_field p_extract,  0
nn_define_field p_extractu, 1
nn_define_field p_insert,   2

/* NAME_post     data, step, base      accesses base, then adds the constant step to it
 * NAME_post_reg data, step, base      the same with the step in a register
 * NAME_reg      data, offset, base    accesses base + offset, both registers */
.macro nn_define_load name, width
    .macro \name\()_post data, step, base
        nn_require (\step), -2048, 2047
        nn_encode 0x0b, \width, .Lnn_\data, .Lnn_\base, (\step)
    .endm
    .macro \name\()_post_reg data, step, base
        nn_encode_r 0x0b, 7, (\width<<3), .Lnn_\data, .Lnn_\base, .Lnn_\step
    .endm
    .macro \name\()_reg data, offset, base
        nn_encode_r 0x03, 7, (\width<<3), .Lnn_\data, .Lnn_\base, .Lnn_\offset
    .endm
.endm

.macro nn_define_store name, width
    .macro \name\()_post data, step, base
        nn_require (\step), -2048, 2047
        nn_encode_r 0x2b, \width, (((\step)&0xfff)>>5), ((\step)&31), .Lnn_\base, .Lnn_\data
    .endm
    .macro \name\()_post_reg data, step, base
        nn_encode_r 0x2b, (4+\width), 0, .Lnn_\step, .Lnn_\base, .Lnn_\data
    .endm
    .macro \name\()_reg data, offset, base
        nn_encode_r 0x23, (4+\width), 0, .Lnn_\offset, .Lnn_\base, .Lnn_\data
    .endm
.endm

/* GVSoC does not sign-extend a halfword that straddles two words, so keep signed halfwords aligned. */
nn_define_load p_lb,  0
nn_define_load p_lh,  1
nn_define_load p_lw,  2
nn_define_load p_lbu, 4
nn_define_load p_lhu, 5
nn_define_store p_sb, 0
nn_define_store p_sh, 1
nn_define_store p_sw, 2

/* A load from the event unit, which may put the core to sleep. */
.macro p_elw rd, offset, base
    nn_require (\offset), -2048, 2047
    nn_encode 0x03, 6, .Lnn_\rd, .Lnn_\base, (\offset)
.endm

/* Repeats the code from here up to and including the instruction at `last`, `count` times. Loop 0 nests in
 * loop 1. The count is at least 1, and the body has at least two instructions and does not end in a branch. */
.macro lp_setup loop, count, last
    nn_require (\loop), 0, 1
    nn_require .Lnn_\count, 0, 31
    .word 0x407b | ((\loop) << 7) | (.Lnn_\count << 15) | ((\last - .) << 19)
.endm

#endif
