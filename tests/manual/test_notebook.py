"""The example notebook, and progress bars and warnings, in a real Jupyter kernel."""

import re
from importlib.util import find_spec

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

from tests.support import BOOT, MODEL, ROOT

NOTEBOOK = ROOT / "examples" / "pytorch" / "notebook.ipynb"


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Runs a notebook in a kernel of this Python, without the user's own kernels and start-up files."""
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # under which ipykernel does not capture as it does for users
    config = Config(KernelManager={"ip": "127.0.0.1"})

    def executed(notebook):
        return NotebookClient(notebook, timeout=600, config=config).execute(cwd=str(tmp_path))

    return executed


def text(cell, kind="text/plain"):
    return "".join(output.get("text") or output.data.get(kind, "") for output in cell.outputs)


def number(pattern, cell):
    return float(re.search(pattern, text(cell))[1].replace(",", ""))


def test_the_notebook_is_kept_without_outputs():
    nbformat.validate(notebook := nbformat.read(NOTEBOOK, as_version=4))
    assert [cell.id for cell in notebook.cells if cell.get("outputs") or cell.get("execution_count")] == []


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed: make pytorch")
def test_the_notebook_goes_from_pytorch_to_cycles_and_accuracy(execute, tmp_path):
    cells = {cell.id: cell for cell in execute(nbformat.read(NOTEBOOK, as_version=4)).cells}
    in_pytorch = number(r"in PyTorch: ([\d.]+)%", cells["training"])
    quantized = number(r"([\d.]+)% quantized", cells["validation"])
    assert number(r"([\d.]+)% in float", cells["validation"]) == in_pytorch > 90
    assert number(r"simulated chip: ([\d.]+)%", cells["accuracy"]) == quantized > in_pytorch - 1

    macs = 16 * 16 * 8 * 9 + 8 * 8 * 16 * 8 * 9 + 256 * 4
    assert number(r"([\d,]+) MACs", cells["loading"]) == macs
    cycles = number(r"([\d,]+) simulated cycles", cells["run"])
    assert number(r"gap8, 8 core\(s\): ([\d,]+)", cells["comparison"]) == cycles > macs / 32  # its most in a cycle
    assert number(r"gap8, 1 core\(s\): ([\d,]+)", cells["comparison"]) > 3 * cycles
    assert (tmp_path / "build" / "shapes" / "shapes.h").is_file()

    assert all("<table" in text(cells[name], "text/html") for name in ("loading", "validation", "errors", "run"))
    # PyTorch's exporter has remarks of its own.
    outputs = [output for name, cell in cells.items() if name != "export" for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_a_bar_comes_and_goes_and_a_warning_names_the_cell(execute, monkeypatch):
    opening = f"import time\nfrom nntool.api import NNGraph\nG = NNGraph.load_graph({str(MODEL)!r})"
    slow = f"statistics = G.collect_statistics(time.sleep(0.3) or {str(BOOT)!r} for _ in range(4))"
    warned = f"result = G.run({str(BOOT)!r}, on='python', divisor=2000)"
    bars, receive = [], NotebookClient.process_message

    def note_bars(client, message, *others):
        bars.append(message["content"].get("data", {}).get("text/html"))
        return receive(client, message, *others)

    monkeypatch.setattr(NotebookClient, "process_message", note_bars)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, (opening, slow, warned, warned))))
    _, calibrating, *runs = execute(notebook).cells
    assert [bar for bar in bars if bar][-1] == "<progress></progress> Calibrating 4"
    assert text(calibrating) == text(calibrating, "text/html") == ""
    for cell in runs:
        warning, source = text(cell).splitlines()
        assert ":1: UserWarning: input_1 is quantized for 0 to 1" in warning
        assert source.strip() == warned
