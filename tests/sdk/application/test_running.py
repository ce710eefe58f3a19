"""Generated networks under a mock of PMSIS, called as applications call them."""

import ctypes
import re
import subprocess

import numpy as np
import pytest

from nntool.graph.ops.recurrent import RecurrentParameters
from tests.graph.ops.support import assert_close
from tests.models import litert
from tests.models import recurrent_layers as layers
from tests.models.builder import ModelBuilder
from tests.sdk.application.support import L1, L2, RAM, STRICT, Program, graph, needs_gcc, two_sided_model

pytestmark = needs_gcc

BUDGETS = {"l1_size": 16_000, "l2_size": 3500, "l3_size": 50_000}
PROFILE = {"graph_monitor_cycles": True, "graph_produce_node_names": True, "graph_produce_operinfos": True}
MODEL = two_sided_model()
INPUTS = [np.random.default_rng(0).integers(-128, 128, shape, np.int8) for shape in ((1, 25, 21, 7), (1, 5))]
EXPECTED = litert.run(MODEL, INPUTS)


def lstm(steps):
    b = ModelBuilder(1)
    y, *_ = layers.lstm(b, layers.int8_lstm_inputs(b, layers.sequence(b, steps, 1, 5, dtype="int8"), 7, False))
    return b, b.build([y])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    renamed = {"graph_monitor_cvar_name": "Cycles", "graph_warm_construct": 1}
    graph(folder, "copied", MODEL).generate(directory=folder, settings=BUDGETS | PROFILE | renamed)

    G = graph(folder, "flashed", MODEL)
    G.set_node_option("input_1", "ALLOCATE", 1)
    G.set_node_option("output_2", "ALLOCATE", 1)
    G.generate(directory=folder, settings=BUDGETS | {"l2_size": 7500, "graph_const_exec_from_flash": True})

    managed = {"l3_ram_ext_managed": True, "l3_flash_ext_managed": True, "cluster_num_cores": 3}
    places = {f"default_{side}_exec_location": "AT_MEM_L3_HRAM" for side in ("input", "output")}
    with pytest.warns(match="do not fit in --L3 and stay in flash"):
        graph(folder, "far", MODEL).generate(
            directory=folder, settings=BUDGETS | managed | places | {"l2_size": 5700, "l3_size": 14_000}
        )

    graph(folder, "beside", MODEL).generate(directory=folder, settings=BUDGETS | places | {"l2_size": 5500})

    G = graph(folder, "pointed", lstm(2)[1])
    G.set_node_option("input_1", "EXTERN_INPUT_POINTER", 1)
    G.set_node_option("output_1", "EXTERN_OUTPUT_POINTER", 1)
    G.set_node_option("output_1", "ALLOCATE", 1)
    G.set_node_option("input_1", "NODE_CNAME", "Frame")
    G.generate(directory=folder)
    (folder / "pointed.h").write_text("unsigned char *Frame;\nvoid *Output_1;\n")

    graph(folder, "kept", lstm(2)[1]).gen_at_model(folder, {"graph_warm_construct": 2})
    G = graph(folder, "handed", lstm(2)[1])
    G.nodes(RecurrentParameters)[0].set_states_as_inputs(G)
    with pytest.warns(match="the state [CI]_state") as warned:
        G.generate(directory=folder)
    assert "takes 14 bytes of signed short" in str(warned[0].message)
    return Program(folder)


@pytest.fixture
def program(built, monkeypatch):
    monkeypatch.chdir(built.folder)
    yield built
    built.assert_holds_nothing()


def check_copied(program):
    inputs = [each.copy() for each in INPUTS]
    assert_close(program.call("copiedCNN", *inputs, outputs=EXPECTED), EXPECTED)
    assert_close(inputs, INPUTS)


def test_construction_keeps_to_the_budgets_and_the_cluster_reads_no_flash(program):
    assert program.c.copiedCNN_Construct(0) == 0
    assert all(0 < used <= budget for used, budget in zip(program.used, BUDGETS.values(), strict=True))
    sizes = dict(re.findall(r"_copied_(\w+)_SIZE (\d+)", (program.folder / "copiedKernels.h").read_text()))
    l1, l2, dynamic, l3 = (int(sizes[name]) for name in ("L1_Memory", "L2_Memory", "L2_Memory_Dyn", "L3_Memory"))
    assert list(program.used) == [l1, l2 + dynamic, l3]
    assert [program.c.copiedCNN_Memory(which) for which in range(3)] == [l1, dynamic, l2]
    program.number("mock_forked_flash_reads").value = 0
    check_copied(program)
    assert program.number("mock_forked_flash_reads").value == 0
    program.c.copiedCNN_Destruct(0)


def test_two_networks_share_the_ram_and_one_has_allocated_arguments(program):
    assert program.c.copiedCNN_Construct(0) == 0
    before = list(program.used)
    assert program.c.flashedCNN_Construct() == 0
    assert program.used[RAM] > before[RAM]
    assert program.used[L2] - before[L2] <= 7500
    ctypes.memmove(program.pointer("Input_1"), INPUTS[0].tobytes(), INPUTS[0].nbytes)
    check_copied(program)
    program.c.copiedCNN_Destruct(0)
    for _ in range(2):
        assert_close(program.call("flashedCNN", INPUTS[1].copy(), outputs=EXPECTED[:1]), EXPECTED[:1])
        assert ctypes.string_at(program.pointer("Output_2"), EXPECTED[1].nbytes) == EXPECTED[1].tobytes()
    assert program.number("mock_forked_flash_reads").value > 0
    program.c.flashedCNN_Destruct()


def test_l1_is_borrowed_moved_and_given_back(program):
    program.c.copiedCNN_Construct(0)
    pointer, size = program.pointer("copied_L1_Memory"), program.used[L1]
    moved = program.c.mock_allocate(L1, size)
    program.c.mock_free(L1, pointer, size)
    pointer.value = moved
    check_copied(program)
    held = list(program.used)
    program.c.copiedCNN_Destruct(1)
    assert list(program.used) == [0, *held[1:]]
    assert program.c.copiedCNN(None, None, None, None) == 4
    assert program.c.copiedCNN_Construct(1) == 0
    check_copied(program)
    program.c.copiedCNN_Destruct(0)


@pytest.mark.parametrize(("memory", "result"), [(RAM, 2), (L2, 3), (L1, 4)])
def test_a_failed_allocation_has_its_number_and_frees_the_rest(program, memory, result):
    room, program.room[memory] = program.room[memory], 2000
    assert program.c.copiedCNN_Construct(0) == result
    program.room[memory] = room


def test_a_ram_that_does_not_open_gives_1_to_those_that_need_it(program):
    program.number("mock_refuses_ram").value = 1
    results = program.c.copiedCNN_Construct(0), program.c.handedCNN_Construct()
    program.number("mock_refuses_ram").value = 0
    program.c.handedCNN_Destruct()
    assert results == (1, 0)


@pytest.mark.parametrize("name", ["copied", "flashed", "kept"])
@pytest.mark.parametrize("fault", ["missing", "short", "first weight", "last weight"])
def test_a_wrong_flash_file_gives_1(program, name, fault, tmp_path, monkeypatch):
    file = f"{name}_L3_Flash_Const.dat"
    contents = bytearray((program.folder / file).read_bytes())
    contents[64 if fault == "first weight" else -1] ^= "weight" in fault
    if fault != "missing":
        (tmp_path / file).write_bytes(contents[:-4] if fault == "short" else contents)
    monkeypatch.chdir(tmp_path)
    assert getattr(program.c, f"{name}CNN_Construct")(0) == 1


def test_an_application_may_open_the_ram_beside_the_network(program):
    ram = ctypes.byref(program.number("HyperRam"))
    program.c.mock_ram_open(ram)
    tensors = {program.c.mock_ram_allocate(ram, each.nbytes): each for each in (*INPUTS, *EXPECTED)}
    for address, tensor in list(tensors.items())[:2]:
        program.ram[address : address + tensor.nbytes] = tensor.view(np.uint8).ravel()
    assert program.c.besideCNN_Construct() == 0
    program.call("besideCNN", *map(ctypes.c_void_p, tensors))
    program.c.besideCNN_Destruct()
    for address, tensor in tensors.items():
        assert program.ram[address : address + tensor.nbytes].tobytes() == tensor.tobytes()
        program.c.mock_ram_free(ram, address, tensor.nbytes)
    program.c.mock_ram_close(ram)


def test_an_argument_in_the_networks_part_of_the_ram_ends_the_program(program):
    program.c.besideCNN_Construct()
    program.c.besideCNN(*[ctypes.c_void_p(program.number("beside_L3_Memory").value)] * 4)
    program.c.besideCNN_Destruct()
    assert program.take_fault() == "the network ended the program"


def test_a_run_that_cannot_read_the_flash_ends_the_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph(tmp_path, "net", MODEL).generate(settings=BUDGETS | {"graph_const_exec_from_flash": True})
    program = Program(tmp_path)
    program.c.netCNN_Construct()
    program.number("mock_is_in_callback").value = 1
    assert program.c.netCNN(None, None, None, None) == 5
    assert program.number("mock_forked_flash_reads").value == 0
    program.c.mock_leave_callback()
    assert program.take_fault() == "the network ended the program"


def test_arguments_in_the_ram_of_an_application_that_manages_the_devices(program):
    ram = ctypes.byref(program.number("HyperRam"))
    program.c.mock_ram_open(ram)
    program.pointer("HyperFlash").value = program.c.mock_file_open(b"far_L3_Flash_Const.dat")
    assert program.c.farCNN_Construct() == 0
    assert program.used[RAM] <= 14_000
    tensors = {program.c.mock_ram_allocate(ram, each.nbytes): each for each in (*INPUTS, *EXPECTED)}
    for address, tensor in list(tensors.items())[:2]:
        program.ram[address : address + tensor.nbytes] = tensor.view(np.uint8).ravel()
    program.call("farCNN", *map(ctypes.c_void_p, tensors))
    program.c.farCNN_Destruct()
    assert program.number("mock_open_devices").value == 2
    for address, tensor in tensors.items():
        assert program.ram[address : address + tensor.nbytes].tobytes() == tensor.tobytes()
        program.c.mock_ram_free(ram, address, tensor.nbytes)
    program.c.mock_ram_close(ram)
    program.c.mock_file_close(program.pointer("HyperFlash"))


@pytest.mark.parametrize("starts", [0, 1])
def test_the_profile_whether_or_not_the_application_started_the_timer(program, starts):
    program.number("mock_timer_starts").value = starts
    program.c.copiedCNN_Construct(0)
    check_copied(program)
    program.c.copiedCNN_Destruct(0)
    count = int(re.search(r"Cycles\[(\d+)\]", (program.folder / "copiedKernels.h").read_text())[1])
    cycles = list(program.array("Cycles", ctypes.c_uint, count))
    assert program.number("mock_timer_starts").value == 1
    assert min(cycles) > 0
    assert sum(cycles) == program.number("Cycles_CNN_Total").value
    assert b"FULLY_CONNECTED_0_2" in list(program.array("AT_GraphNodeNames", ctypes.c_char_p, count))
    assert sum(program.array("AT_GraphOperInfosNames", ctypes.c_uint, count)) >= 23 * 19 * 24 * 63 + 5 * 301


def sequence():
    """A sequence and its outputs, in three pieces."""
    b, model = lstm(6)
    (x,) = layers.random_inputs(b, 1)
    return zip(x.reshape(3, 2, -1), litert.run(model, x)[0].reshape(3, 2, -1), strict=True)


def test_states_outlive_a_warm_destruction_until_a_reset(program):
    program.c.keptCNN_Construct(0)
    held = program.used[L2]
    for first_reset in (0, 1):
        for number, (x, y) in enumerate(sequence()):
            assert_close(program.call("keptCNN", x, first_reset * (number == 0), outputs=[y]), [y])
            program.c.keptCNN_Destruct(2)
            assert program.used[L1] == 0
            assert 0 < program.used[L2] < held
            assert program.c.keptCNN_Construct(2) == 0
    program.c.keptCNN_Destruct(0)


def test_states_as_inputs_come_first_and_are_updated_in_place(program):
    header = (program.folder / "handedKernels.h").read_text()
    node = "UNIDIRECTIONAL_SEQUENCE_LSTM_0_0"
    names = re.findall(r"(\w+)[,)]", re.search(r"handedCNN\(.*", header)[0])
    assert names == [f"C_state_{node.lower()}", f"I_state_{node.lower()}", "Input_1", f"{node}_Reset", "Output_1"]
    zero_point = int(re.search(r"I_state.*zero point (-?\d+)", header)[1])
    cell, hidden = np.zeros(7, np.int16), np.full(7, zero_point, np.int8)
    program.c.handedCNN_Construct()
    for x, y in sequence():
        assert_close(program.call("handedCNN", cell, hidden, x, 0, outputs=[y]), [y])
    program.c.handedCNN_Destruct()


@pytest.mark.parametrize(("filling", "first_reset"), [(0, 0), (77, 1)], ids=["by zeros", "by the flag"])
def test_states_as_inputs_are_cleared_as_for_nntool(program, filling, first_reset):
    assert not re.search(r"I_state.*zero point 0", (program.folder / "handedKernels.h").read_text())
    cell, hidden = np.full(7, filling, np.int16), np.full(7, filling, np.int8)
    program.c.handedCNN_Construct()
    for number, (x, y) in enumerate(sequence()):
        assert_close(program.call("handedCNN", cell, hidden, x, first_reset * (number == 0), outputs=[y]), [y])
    program.c.handedCNN_Destruct()


@pytest.mark.parametrize("cell_type", ["signed char", "short"])
def test_a_state_buffer_of_bytes_does_not_compile(built, cell_type):
    source = f"""#include "handedKernels.h"
        {cell_type} cell[7]; signed char hidden[7], x[10], y[14];
        int run(void) {{ return handedCNN(cell, hidden, x, 0, y); }}"""
    command = ["gcc", "-std=gnu99", *STRICT, *["-w"] * (cell_type != "short"), "-I.", "-fsyntax-only", "-xc", "-"]
    result = subprocess.run(command, input=source, cwd=built.folder, text=True, capture_output=True)
    is_refused = "takes 14 bytes: declare its buffer as signed short" in result.stderr
    assert (result.returncode, is_refused) == ((0, False) if cell_type == "short" else (1, True))


def test_pointers_that_the_application_defines_with_types_of_its_own(program):
    x, y = next(sequence())
    program.c.pointedCNN_Construct()
    frame = program.pointer("Frame").value = program.c.mock_allocate(L2, x.nbytes)
    ctypes.memmove(frame, x.tobytes(), x.nbytes)
    program.call("pointedCNN", 1)
    assert ctypes.string_at(program.pointer("Output_1"), y.nbytes) == y.tobytes()
    program.c.mock_free(L2, ctypes.c_void_p(frame), x.nbytes)
    program.c.pointedCNN_Destruct()
