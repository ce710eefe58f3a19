"""Every XpulpV2 macro against plain C."""

import re

import pytest

from nntool.errors import NNToolError
from nntool.generators.runtime import runtime_file
from tests.targets.gap8.firmware import COMPILERS, assembly, build, figures, program

BINARY = {
    "p_mac": "d + a * b",
    "p_msu": "d - a * b",
    "p_min": "(s32)a < (s32)b ? a : b",
    "p_minu": "a < b ? a : b",
    "p_max": "(s32)a > (s32)b ? a : b",
    "p_maxu": "a > b ? a : b",
    "p_addnr": "(s32)(d + a) >> (b & 31)",
    "p_addunr": "(d + a) >> (b & 31)",
    "p_addrnr": "(s32)(d + a + half(b)) >> (b & 31)",
    "p_subnr": "(s32)(d - a) >> (b & 31)",
    "p_subrnr": "(s32)(d - a + half(b)) >> (b & 31)",
    "p_muls": "slane(a, 16, 0) * slane(b, 16, 0)",
    "p_mulhhs": "slane(a, 16, 1) * slane(b, 16, 1)",
    "p_macs": "d + slane(a, 16, 0) * slane(b, 16, 0)",
    "p_machhs": "d + slane(a, 16, 1) * slane(b, 16, 1)",
    "pv_pack_h": "a << 16 | (b & 0xffff)",
    "pv_packhi_b": "with_lane(with_lane(d, 8, 3, a), 8, 2, b)",
    "pv_packlo_b": "with_lane(with_lane(d, 8, 1, a), 8, 0, b)",
}
SHIFTED = {
    "p_addn": "(s32)(a + b) >> N",
    "p_addun": "(a + b) >> N",
    "p_addrn": "(s32)(a + b + half(N)) >> N",
    "p_addurn": "(a + b + half(N)) >> N",
    "p_subn": "(s32)(a - b) >> N",
    "p_subrn": "(s32)(a - b + half(N)) >> N",
    "p_mulsn": "(s32)(slane(a, 16, 0) * slane(b, 16, 0)) >> N",
    "p_mulhhsn": "(s32)(slane(a, 16, 1) * slane(b, 16, 1)) >> N",
    "p_mulsrn": "(s32)(slane(a, 16, 0) * slane(b, 16, 0) + half(N)) >> N",
    "p_mulhhsrn": "(s32)(slane(a, 16, 1) * slane(b, 16, 1) + half(N)) >> N",
}
# sa, sb, ua and ub are the signed and unsigned lanes of a and b.
LANEWISE = {
    "add": "ua + ub",
    "sub": "ua - ub",
    "min": "sa < sb ? sa : sb",
    "minu": "ua < ub ? ua : ub",
    "max": "sa > sb ? sa : sb",
    "maxu": "ua > ub ? ua : ub",
    "srl": "ua >> ub % BITS",
    "sra": "sa >> ub % BITS",
    "sll": "ua << ub % BITS",
    "or": "ua | ub",
    "xor": "ua ^ ub",
    "and": "ua & ub",
}
PRODUCTS = {"dotup": "ua * ub", "dotusp": "ua * sb", "dotsp": "sa * sb"}
UNSIGNED_CONSTANTS = {"minu": 45, "maxu": 45, "dotup": 45, "srl": 3, "sra": 3, "sll": 3}
HIGHEST_BIT = " + ".join(f"(a >> {bit} > 0)" for bit in range(1, 32))
OTHERS = {
    "p_abs a0, a1": "(s32)a < 0 ? -a : a",
    "srl a1, a1, a2; p_fl1 a0, a1": f"a >>= b & 31, a ? {HIGHEST_BIT} : 32",
    "p_exths a0, a1": "(int16_t)a",
    "p_exthz a0, a1": "(uint16_t)a",
    "p_extbs a0, a1": "(int8_t)a",
    "p_extbz a0, a1": "(uint8_t)a",
    "p_clip a0, a1, 8": "clamp(a, -128, 127)",
    "p_clip a0, a1, 16": "clamp(a, -32768, 32767)",
    "p_clipu a0, a1, 9": "clamp(a, 0, 255)",
    "andi a2, a2, 255; p_clipr a0, a1, a2": "clamp(a, ~(b & 255), b & 255)",
    "andi a2, a2, 255; p_clipur a0, a1, a2": "clamp(a, 0, b & 255)",
    "p_extract a0, a1, 8, 16": "slane(a, 8, 2)",
    "p_extract a0, a1, 5, 27": "(s32)a >> 27",
    "p_extractu a0, a1, 11, 3": "a >> 3 & 2047",
    "p_insert a0, a1, 4, 12": "with_lane(d, 4, 3, a)",
    "li a2, 5; lp_setup 0, a2, 1f; c.add a0, a1; 1: c.slli a0, 1": "d * 32 + a * 62",
    "li a2, 3; lp_setup 1, a2, 2f; lp_setup 0, a2, 1f; beqz a1, 1f; addi a0, a0, 100; "
    "1: add a0, a0, a1; 2: c.addi a0, 1": "d + (a ? 900 : 0) + 9 * a + 3",
}
# a1 points into `memory`, at any alignment, and a2 is a small step. Moving a1 shows in the result.
POINT = "andi a1, a1, 63; li t0, CHIP_L1; add a1, a1, t0; andi a2, a2, 63; mv t0, a1"
MOVED = "sub a1, a1, t0; slli a1, a1, 20"
ADDRESSING = {"post": ("-37", "0", "-37u"), "post_reg": ("a2", "0", "(b & 63)"), "reg": ("a2", "(b & 63)", "0")}
LOADED_TYPES = {"lb": "int8_t", "lbu": "uint8_t", "lh": "int16_t", "lhu": "uint16_t", "lw": "u32"}
STORED_TYPES = {"sb": "uint8_t", "sh": "uint16_t", "sw": "u32"}


def in_lane(expression, bits, lane, is_scalar=False):
    def read(match):
        return f"{match[1]}lane({match[2]}, {bits}, {0 if is_scalar and match[2] == 'b' else lane})"

    return re.sub(r"\b([su])([ab])\b", read, expression).replace("BITS", str(bits))


def packed(expression, bits, is_scalar=False):
    return " | ".join(
        f"with_lane(0, {bits}, {i}, {in_lane(expression, bits, i, is_scalar)})" for i in range(32 // bits)
    )


def vector_cases(size, bits):
    lanes = 32 // bits
    for form in ("", "sc_", "sci_"):
        for name, expression in {**LANEWISE, **PRODUCTS}.items():
            constant = UNSIGNED_CONSTANTS.get(name, -19)
            operand, prefix = (constant, f"b = {constant}, ") if form == "sci_" else ("a2", "")
            rest = f"{name}_{form}{size} a0, a1, {operand}"
            if name in LANEWISE:
                yield f"pv_{rest}", prefix + packed(expression, bits, bool(form))
            else:
                total = " + ".join(f"(u32)({in_lane(expression, bits, i, bool(form))})" for i in range(lanes))
                yield f"pv_{rest}", prefix + total
                yield f"pv_s{rest}", f"{prefix}d + {total}"
    yield f"pv_shuffle_{size} a0, a1, a2", packed(f"ulane(a, BITS, ub % {lanes})", bits)
    yield f"pv_shuffle2_{size} a0, a1, a2", packed(f"ulane(ub & {lanes} ? a : d, BITS, ub % {lanes})", bits)
    for lane in range(lanes):
        yield f"pv_extract_{size} a0, a1, {lane}", f"slane(a, {bits}, {lane})"
        yield f"pv_extractu_{size} a0, a1, {lane}", f"ulane(a, {bits}, {lane})"
        yield f"pv_insert_{size} a0, a1, {lane}", f"with_lane(d, {bits}, {lane}, a)"


def memory_cases():
    for form, (operand, offset, step) in ADDRESSING.items():
        for name, c_type in {**LOADED_TYPES, **STORED_TYPES}.items():
            align, aligned = ("andi a1, a1, -2; andi a2, a2, -2; ", "a &= -2, b &= -2, ") if name == "lh" else ("", "")
            access = f"{align}{POINT}; p_{name}_{form} a0, {operand}, a1; {MOVED}"
            content = f"({c_type})peek((a & 63) + {offset}, sizeof({c_type}))"
            if name in LOADED_TYPES:
                yield f"{access}; xor a0, a0, a1", f"{aligned}{content} ^ {step} << 20"
            else:
                yield f"{access}; mv a0, a1", f"({content} != ({c_type})d) + ({step} << 20)"


CASES = {
    **{f"{name} a0, a1, a2": expression for name, expression in BINARY.items()},
    **{f"{name} a0, a1, a2, {n}": SHIFTED[name].replace("N", str(n)) for name in SHIFTED for n in (0, 1, 13, 31)},
    **dict(vector_cases("b", 8)),
    **dict(vector_cases("h", 16)),
    **dict(memory_cases()),
    **OTHERS,
}

# A C compiler would use these very instructions, so the expected values come from Python.
EDGES = [0, 1, 7, -7, -1, 2**31 - 1, -(2**31)]
MULTIPLY_AND_DIVIDE = {
    "mulh": lambda a, b: a * b >> 32,
    "mulhsu": lambda a, b: a * (b % 2**32) >> 32,
    "mulhu": lambda a, b: (a % 2**32) * (b % 2**32) >> 32,
    "div": lambda a, b: int(a / b) if b else -1,
    "divu": lambda a, b: (a % 2**32) // (b % 2**32) if b else -1,
    "rem": lambda a, b: a - int(a / b) * b if b else a,
    "remu": lambda a, b: (a % 2**32) % (b % 2**32) if b else a,
}


@pytest.mark.parametrize("name", MULTIPLY_AND_DIVIDE)
def test_multiply_and_divide_at_the_edges(tmp_path, name):
    checks = "; ".join(
        f"li a1, {a}; li a2, {b}; li a3, {MULTIPLY_AND_DIVIDE[name](a, b) % 2**32}; {name} a1, a1, a2; "
        "sub a1, a1, a3; snez a1, a1; add a0, a0, a1"
        for a in EDGES
        for b in EDGES
    )
    result = build(tmp_path, assembly(f".globl main; main: li a0, 0; {checks}; ret")).run()
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("compiler", COMPILERS)
def test_macros_match_plain_c(tmp_path, compiler):
    functions = "; ".join(f".globl code_{i}; code_{i}: {code}; ret" for i, code in enumerate(CASES))
    references = "\n".join(
        f"operation code_{i};\n"
        f"static u32 reference_{i}(u32 d, u32 a, u32 b) {{ (void)d, (void)b; return {expression}; }}"
        for i, expression in enumerate(CASES.values())
    )
    rows = "".join(f'{{"{code}", code_{i}, reference_{i}}},\n' for i, code in enumerate(CASES))
    table = f"static const struct {{ const char *name; operation *instruction, *reference; }} cases[] = {{{rows}}};"
    files = assembly(functions) | program("instructions.c") | {"cases.h": f"{references}\n{table}\n"}
    for result in build(tmp_path, files, compiler=compiler).run_everywhere():
        assert figures(result) == dict.fromkeys(CASES, 0)


def test_every_macro_has_a_case():
    source = runtime_file("xpulp/nn_xpulp.inc")
    names = set(re.findall(r"^(?:nn_define_\w+|\.macro) (?!nn_)(\w+)", source, re.MULTILINE))
    tested = " ".join(CASES)
    untested = {name for name in names if not re.search(rf"\b(pv_)?{name}(_b|_post)? ", tested)}
    assert untested == {"p_elw"}  # the port's tests cover it


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("line", ["p_lw_post a0, 2048, a1", "pv_insert_b a0, a1, 4", "p_mac a0, a1, a9"])
def test_bad_operand_does_not_assemble(tmp_path, compiler, line):
    with pytest.raises(NNToolError, match=r"out of range|constant expression|absolute expression"):
        build(tmp_path, assembly(f".globl main; main: {line}"), compiler=compiler)
