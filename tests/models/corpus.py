"""Public models with reference outputs. The list is empty unless the corpus lies beside the checkout."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3] / "shared" / "corpus"


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    group: str
    kind: str
    macs: int | None
    tflm_activation_bytes: int | None

    def inputs(self):
        """The reference inputs in the model's order, each with a leading sample axis."""
        return self._golden("input")

    def outputs(self):
        return self._golden("output")

    def _golden(self, prefix):
        with np.load(ROOT / "golden" / f"{self.name}.npz") as arrays:
            count = sum(key.startswith(prefix) for key in arrays.files)
            return [arrays[f"{prefix}_{number}"] for number in range(1, count + 1)]

    def __str__(self):
        return self.name


def entries(*groups):
    """The models of the given groups, or all of them."""
    if not ROOT.is_dir():
        return []
    return [
        Entry(
            each["name"],
            ROOT / "models" / each["file"],
            each["group"],
            each["kind"],
            each.get("macs"),
            each.get("tflm_activation_bytes"),
        )
        for each in json.loads((ROOT / "manifest.json").read_text())
        if not groups or each["group"] in groups
    ]
