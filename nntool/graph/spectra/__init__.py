"""Recognises a spectrogram among a float graph's nodes, by what they compute and not by how they are arranged.

`framing` follows the values that a transform reads back to the samples. `terms` follows its results forwards, and
knows of each element which function of which frame it is. `transforms` judges whether filters are a DFT, and
`recognition` puts one node in place of all that.
"""

from nntool.graph.spectra.recognition import EXACT, ROUGH, recognize_spectrograms

__all__ = ["EXACT", "ROUGH", "recognize_spectrograms"]
