"""Each of ONNX's node tests passes or is refused by name, as the manual says."""

from nntool.importers.onnx.converters import CONVERTERS
from tests.onnx_import.node_cases import PAGE, PASSED, current_page, outcomes

# Their cases all have a sequence at an edge of the model. test_general.py runs them between tensors.
_WITHOUT_A_FIT_CASE = {"SequenceInsert", "SplitToSequence"}
_REFUSED_AT_AN_EDGE = ("the input ", "the output ", "input_", "output_")


def test_no_case_gives_a_wrong_value_and_the_manual_has_the_counts():
    assert current_page() == PAGE.read_text(), "run: python -m tests.onnx_import.node_cases --write"
    for op_type in CONVERTERS:
        results = outcomes(op_type)
        if results and op_type not in _WITHOUT_A_FIT_CASE:
            assert any(PASSED in each for each in results.values()), op_type
        for name, forms in results.items():
            for text in forms:
                assert text == PASSED or op_type in text or text.startswith(_REFUSED_AT_AN_EDGE), (name, text)
