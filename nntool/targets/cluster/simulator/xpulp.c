#include "xpulp.h"

#include "decode.h"

/* Bits 26 to 31 of a vector instruction. */
enum {
    V_ADD = 0x00, V_SUB = 0x02, V_MIN = 0x08, V_MINU = 0x0a, V_MAX = 0x0c, V_MAXU = 0x0e,
    V_SRL = 0x10, V_SRA = 0x12, V_SLL = 0x14, V_OR = 0x16, V_XOR = 0x18, V_AND = 0x1a, V_EXTRACT = 0x1e,
    V_DOTUP = 0x20, V_DOTUSP = 0x22, V_EXTRACTU = 0x24, V_DOTSP = 0x26,
    V_SDOTUP = 0x28, V_SDOTUSP = 0x2a, V_INSERT = 0x2c, V_SDOTSP = 0x2e,
    V_SHUFFLE = 0x30, V_SHUFFLE2 = 0x32, V_PACK = 0x34, V_PACKHI = 0x36, V_PACKLO = 0x38
};

/* Bits 13 and 14: where the second operand comes from. Bit 12 chooses bytes over halves. */
enum { FROM_LANES = 0, FROM_LOWEST_LANE = 2, FROM_CONSTANT = 3 };

static uint32_t kind_of(uint32_t encoding) { return field(encoding, 26, 6); }

bool is_known_vector(uint32_t encoding)
{
    const uint32_t kind = kind_of(encoding), source = field(encoding, 13, 2), is_bytes = field(encoding, 12, 1);
    if (source == 1 || kind % 2 || (source != FROM_CONSTANT && field(encoding, 25, 1))) return false;
    switch (kind) {
    case V_EXTRACT:
    case V_EXTRACTU:
    case V_INSERT: return source == FROM_CONSTANT && vector_constant(encoding) < 2u << is_bytes;
    case V_SHUFFLE:
    case V_SHUFFLE2: return source == FROM_LANES;
    case V_PACK: return source == FROM_LANES && !is_bytes;
    case V_PACKHI:
    case V_PACKLO: return source == FROM_LANES && is_bytes;
    default: return kind <= V_SUB || (kind >= V_MIN && kind <= V_AND) || (kind >= V_DOTUP && kind <= V_SDOTSP);
    }
}

bool vector_reads_rd(uint32_t encoding) { return kind_of(encoding) >= V_SDOTUP && kind_of(encoding) != V_SHUFFLE; }

uint32_t vector_constant(uint32_t encoding)
{
    const uint32_t kind = kind_of(encoding), constant = field(encoding, 20, 5) << 1 | field(encoding, 25, 1);
    const bool is_unsigned = kind == V_MINU || kind == V_MAXU || kind == V_DOTUP || kind == V_SDOTUP;
    return is_unsigned ? constant : signed_field(constant, 0, 6);
}

/* Inlined for each lane size, so that the loops unroll. */
__attribute__((always_inline))
static inline uint32_t on_lanes(uint32_t kind, int bits, uint32_t d, uint32_t a, uint32_t b)
{
    const uint32_t lanes = 32 / bits;
    uint32_t result = 0;

#define UA field(a, at, bits)
#define UB field(b, at, bits)
#define SA (int32_t)signed_field(a, at, bits)
#define SB (int32_t)signed_field(b, at, bits)
#define EACH_LANE(value) \
    for (int at = 0; at < 32; at += bits) result = with_bits(result, at, bits, value); \
    return result
#define SUM_OF_LANES(value) \
    for (int at = 0; at < 32; at += bits) result += value; \
    return kind >= V_SDOTUP ? d + result : result

    switch (kind) {
    case V_ADD: EACH_LANE(UA + UB);
    case V_SUB: EACH_LANE(UA - UB);
    case V_MIN: EACH_LANE(SA < SB ? SA : SB);
    case V_MINU: EACH_LANE(UA < UB ? UA : UB);
    case V_MAX: EACH_LANE(SA > SB ? SA : SB);
    case V_MAXU: EACH_LANE(UA > UB ? UA : UB);
    case V_SRL: EACH_LANE(UA >> UB % bits);
    case V_SRA: EACH_LANE(SA >> UB % bits);
    case V_SLL: EACH_LANE(UA << UB % bits);
    case V_OR: return a | b;
    case V_XOR: return a ^ b;
    case V_AND: return a & b;
    case V_DOTUP:
    case V_SDOTUP: SUM_OF_LANES(UA * UB);
    case V_DOTUSP:
    case V_SDOTUSP: SUM_OF_LANES(UA * SB);
    case V_DOTSP:
    case V_SDOTSP: SUM_OF_LANES(SA * SB);
    case V_EXTRACT: return signed_field(a, b % lanes * bits, bits);
    case V_EXTRACTU: return field(a, b % lanes * bits, bits);
    case V_INSERT: return with_bits(d, b % lanes * bits, bits, a);
    case V_SHUFFLE: EACH_LANE(a >> UB % lanes * bits);
    case V_SHUFFLE2: EACH_LANE((UB & lanes ? a : d) >> UB % lanes * bits);
    case V_PACK: return a << 16 | (b & 0xffff);
    default: return with_bits(d, kind == V_PACKHI ? 16 : 0, 16, a << 8 | (b & 0xff));
    }
}

uint32_t vector(uint32_t encoding, uint32_t d, uint32_t a, uint32_t b)
{
    const bool is_scalar = field(encoding, 13, 2) != FROM_LANES;
    if (field(encoding, 12, 1)) return on_lanes(kind_of(encoding), 8, d, a, is_scalar ? (b & 0xff) * 0x01010101 : b);
    return on_lanes(kind_of(encoding), 16, d, a, is_scalar ? (b & 0xffff) * 0x00010001 : b);
}

uint32_t shifted_sum(uint32_t encoding, uint32_t d, uint32_t a, uint32_t b)
{
    const bool subtracts = field(encoding, 12, 1), rounds = field(encoding, 14, 1);
    const bool by_register = field(encoding, 30, 1), is_logical = field(encoding, 31, 1);
    const uint32_t left = by_register ? d : a, right = by_register ? a : b;
    const uint32_t shift = by_register ? b % 32 : field(encoding, 25, 5);
    const uint32_t sum = (subtracts ? left - right : left + right) + (rounds ? rounding_half(shift) : 0);
    return is_logical ? sum >> shift : (uint32_t)((int32_t)sum >> shift);
}

uint32_t half_product(uint32_t encoding, uint32_t d, uint32_t a, uint32_t b)
{
    const int at = 16 * field(encoding, 30, 1);
    const uint32_t shift = field(encoding, 25, 5), half = field(encoding, 14, 1) ? rounding_half(shift) : 0;
    const uint32_t sum = (field(encoding, 12, 1) ? d : 0) + signed_field(a, at, 16) * signed_field(b, at, 16) + half;
    return (uint32_t)((int32_t)sum >> shift);
}
