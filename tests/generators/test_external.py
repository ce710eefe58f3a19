"""Projects whose constants stay in flash and whose tensors spill to external RAM."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.generators.flash import flash_contents
from nntool.generators.project import CODE_GROWTH_BYTES, project_files
from nntool.generators.writing import write_project
from nntool.runners import run_plan
from nntool.runners.execution import execute
from nntool.runners.machines import machine_command
from nntool.runners.toolchain import build_program
from nntool.tiler.plan import Space
from tests.generators.networks import integer_model, plan_of, random_inputs, zero_inputs
from tests.generators.test_project import make
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.runners.tools import TILED_TARGETS, builds, builds_in_turn
from tests.targets.gap8.firmware import OTHER_SIMULATOR

BUDGETS = {"l1": 6000, "l2": 7000}


def large_model(seed=0):
    """Its input, its output and its weights each exceed the L2 of BUDGETS, and its rows have odd sizes."""
    b = ModelBuilder(seed)
    return b.build([b.conv(b.conv(b.input([1, 19, 17, 27], zero_point=-3), 33), 25, (1, 1))])


def external_plan(model, port):
    plan = plan_of(model, port, **BUDGETS)
    assert plan.flash_bytes > 0
    assert {terminal.space for terminal in plan.inputs + plan.outputs} == {Space.L3}
    return plan


def run_main(directory, files, plan, flash):
    program = build_program(files, plan.target, directory, flags=["-Werror"])
    image = directory / "image.bin"
    image.write_bytes(flash)
    return execute(machine_command(plan.budget, None, program, image), 60, image).strip()


def checking_source(name, model, plan):
    """`NAME_fill` writes an input and `NAME_differs` compares the output with LiteRT's, in pieces of odd sizes."""
    values = (np.arange(plan.inputs[0].nbytes) % 101).astype(np.int8).reshape(plan.inputs[0].shape)
    expected = litert.run(model, [values])[0].ravel()
    return f"""
    #include "{name}.h"
    #include "nn_board.h"
    static int {name}_fill({name}_network *network) {{
        int8_t piece[101];
        int failed = 0;
        for (int i = 0; i < 101; i++) piece[i] = (int8_t)i;
        for (int at = 0, left; (left = {name.upper()}_INPUT_1_BYTES - at) > 0; at += 101)
            failed |= {name}_write(network, {name.upper()}_INPUT_1_ID, at, piece, left < 101 ? left : 101);
        return failed;
    }}
    static int {name}_differs({name}_network *network) {{
        static const int8_t expected[] = {{{", ".join(map(str, expected))}}};
        static int8_t output[sizeof expected];
        int differs = {name}_read(network, {name.upper()}_OUTPUT_1_ID, 0, output, 3);
        differs |= {name}_read(network, {name.upper()}_OUTPUT_1_ID, 3, output + 3, sizeof output - 3);
        for (size_t i = 0; i < sizeof output; i++) differs |= output[i] != expected[i];
        return differs;
    }}
    """


@pytest.mark.parametrize(("port", "compiler"), builds_in_turn(TILED_TARGETS, 0))
def test_make_runs_the_example(tmp_path, port, compiler):
    model = large_model()
    plan = external_plan(model, port)
    write_project(project_files(plan, "net"), tmp_path)
    assert (tmp_path / "net_flash.bin").stat().st_size == plan.flash_bytes
    printed = make(tmp_path, "run", *(f"CC={each}" for each in compiler or []))
    expected = litert.run(model, zero_inputs(plan))[0].ravel()[:16]
    assert f"output_1: {' '.join(map(str, expected))} ...\n" in printed


@pytest.mark.parametrize("port", TILED_TARGETS)
def test_the_runner_moves_samples_through_external_ram(port):
    model = large_model()
    plan = external_plan(model, port)
    inputs = random_inputs(plan, 2)
    simulators = [None, OTHER_SIMULATOR] if port == "gap8" and OTHER_SIMULATOR else [None]
    results = [run_plan(plan, "net", inputs, simulator=simulator) for simulator in simulators]
    for result in results:
        np.testing.assert_array_equal(result.outputs[0], litert.run_samples(model, inputs)[0])
    for other in results[1:]:
        assert results[0].ticks == pytest.approx(other.ticks, rel=0.02)


@pytest.mark.parametrize("port", TILED_TARGETS)
def test_networks_share_the_devices(tmp_path, port):
    files, checks, flash = {}, "", bytes(12)
    models = {"one": large_model(1), "two": large_model(2), "small": integer_model()}
    for name, model in models.items():
        plan = plan_of(model, port) if name == "small" else external_plan(model, port)
        files |= project_files(plan, name)
        checks += checking_source(name, model, plan)
        flash += flash_contents(plan)
    main = """int main(void) {
        static uint32_t l2_a[ONE_L2_BYTES / 4], l2_b[TWO_L2_BYTES / 4], l2_c[SMALL_L2_BYTES / 4];
        one_network a; two_network b; small_network c;
        if (one_init_at(&a, l2_a, NULL, (8 << 20) - ONE_L3_BYTES, 12)) return 1;
        if (two_init_at(&b, l2_b, NULL, 0, 12 + ONE_FLASH_BYTES) || small_init_at(&c, l2_c, NULL, 0, 0)) return 2;
        if (one_fill(&a) || two_fill(&b) || small_fill(&c) || one_run(&a) || small_run(&c) || two_run(&b)) return 3;
        nn_board_print(one_differs(&a) || two_differs(&b) || small_differs(&c) ? "different" : "same");
        return 0;
    }"""
    assert run_main(tmp_path, files | {"main.c": checks + main}, plan, flash) == "same"


@pytest.mark.parametrize("port", TILED_TARGETS)
def test_init_refuses_other_flash_and_addresses_outside_the_devices(tmp_path, port):
    plan = external_plan(large_model(), port)
    right = flash_contents(plan)
    flipped = bytearray(right)
    flipped[len(right) // 2] ^= 1
    images = [right, flipped, flash_contents(external_plan(large_model(1), port)), right[4:] + right[:4], right[:-100]]
    places = [f"0, {index * len(right)}" for index in range(len(images) + 1)]  # the last is erased
    places += ["(8 << 20) - NET_L3_BYTES + 4, 0", "0, (64 << 20) - 4", "0xfffffffc, 0", "2, 0"]
    calls = "".join(f"*next++ = (char)('0' + net_init_at(&n, l2, NULL, {place}));" for place in places)
    main = f"""#include "net.h"\n#include "nn_board.h"
    static uint32_t l2[NET_L2_BYTES / 4];
    static char text[16], *next = text;
    int main(void) {{ net_network n; {calls} nn_board_print(text); return NET_WRONG_FLASH - 2; }}"""
    assert run_main(tmp_path, project_files(plan, "net") | {"main.c": main}, plan, b"".join(images)) == "0222221111"


@pytest.mark.parametrize("budgets", [BUDGETS, {}], ids=["l3", "l2"])
def test_access_outside_a_tensor_is_refused(tmp_path, budgets):
    plan = plan_of(large_model(), "host", **budgets)
    ranges = ["0, NET_INPUT_1_BYTES - 2", "0, NET_INPUT_1_BYTES - 1", "0, (size_t)-1", "2, 0", "-1, 0"]
    calls = [f"net_{verb}(&n, {each}, data, 2)" for each in ranges for verb in ("write", "read")]
    prints = "".join(f'nn_board_print({call} ? "1" : "0");' for call in calls)
    main = f"""#include "net.h"\n#include "nn_board.h"
    int main(void) {{ net_network n; char data[2] = ""; if (net_init(&n)) return 1; {prints} return 0; }}"""
    files = project_files(plan, "net") | {"main.c": main}
    assert run_main(tmp_path, files, plan, flash_contents(plan)) == "0011111111"


def test_a_network_without_external_memory_carries_none_of_its_code():
    assert not [path for path in project_files(plan_of(integer_model(), "gap8"), "net") if "external" in path]


def test_megabytes_of_linked_constants():
    b = ModelBuilder()
    model = b.build([b.dense(b.dense(b.input([1, 1025]), 1031), 3)])
    plan = plan_of(model, "host")
    assert plan.constant_bytes > 2**20
    inputs = random_inputs(plan, 2)
    np.testing.assert_array_equal(run_plan(plan, "net", inputs).outputs[0], litert.run_samples(model, inputs)[0])


def too_full_plan():
    plan = plan_of(integer_model(), "gap8", l2=524_288)
    return replace(plan, l2_bytes=(523_000 - plan.constant_bytes) // 4 * 4)


def assert_advice_is_right(message):
    pattern = r"the code is (\d+) bytes larger than the 1288 that .* lower --l2 by (\d+), to (\d+)"
    excess, cut, budget = map(int, re.search(pattern, message).groups())
    assert budget == 523_000 - excess - CODE_GROWTH_BYTES == 524_288 - cut
    return budget


@pytest.mark.parametrize(("port", "compiler"), builds("gap8"))
def test_make_says_how_far_to_lower_l2(tmp_path, port, compiler):
    plan, arguments = too_full_plan(), [f"CC={each}" for each in compiler or []]
    write_project(project_files(plan, "net"), tmp_path)
    result = subprocess.run(["make", "-s", *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    budget = assert_advice_is_right(result.stderr)
    write_project(project_files(replace(plan, l2_bytes=budget - plan.constant_bytes), "net"), tmp_path)
    assert "output_1:" in make(tmp_path, "run", *arguments)


def test_the_runner_says_how_far_to_lower_l2():
    plan = too_full_plan()
    with pytest.raises(NNToolError) as refusal:
        run_plan(plan, "net", random_inputs(plan, 1))
    assert_advice_is_right(str(refusal.value))
