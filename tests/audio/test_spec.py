"""What the text of a SPEC means, and how a wrong one is refused."""

import re

import pytest

from nntool.audio.spec import parse_front_end
from nntool.errors import NNToolError
from nntool.graph.qtype import FLOAT

MEL = "librosa:log-mel,rate=16000,fft=512,window=480,hop=320,bands=40,high=4000"


@pytest.mark.parametrize(
    "text",
    [
        "librosa:log-mel,rate=16k,fft=32ms,window=0.03s,hop=20ms,bands=40,high=4kHz",
        " Librosa: log_mel, sr=16000, n_fft=512, win_length=480, hop_length=320, n_mels=40, fmax=4e3, center=True, ",
        f"{MEL},low=0,power=2,pad=constant,mel-scale=slaney,mel_norm=slaney,log=power-db,amin=1e-10,top_db=80,ref=1.0",
    ],
)
def test_spellings_of_one_front_end(text):
    assert parse_front_end(text) == parse_front_end(MEL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mlperf-kw", "did you mean mlperf-kws?"),
        ("", "choose from"),
        ("mlperf-kws,bands=20", "takes no fields; it stands for tf.signal:mfcc,"),
        ("torch-audio:mfcc", "did you mean torchaudio?"),
        ("librosa,rate=16k", "as in librosa:log-mel"),
        ("librosa:logmel", "did you mean log-mel?"),
        ("librosa:mfcc", "rate must be stated"),
        ("librosa:mfcc,rate=16", "rate=16 is out of range"),
        ("librosa:mfcc,rate=16,000", "'000' is not one NAME=VALUE"),
        ("librosa:mfcc,rate=16k hop=160", "commas separate"),
        ("librosa:mfcc,rate=nan", "rate=nan is not a number"),
        ("librosa:mfcc,rate=22050,hop=10ms", "hop=10ms makes 220.5"),
        ("librosa:mfcc,rate=16k,window=400", "librosa has n_fft=2048"),
        ("librosa:mfcc,rate=16k,window=hann", "taper=hann"),
        ("librosa:mfcc,rate=16k,fft=256,window=400", "longer than the fft"),
        ("librosa:mfcc,rate=16k,fft=441", "one such as 450"),
        ("librosa:mfcc,rate=16k,fft=1e9", "out of range"),
        ("torchaudio:mfcc,rate=16k,bands=20", "coefficients must be stated, since its default of 40"),
        ("tf.signal:mel,rate=16k,window=400", "hop must be stated"),
        ("tf.signal:mel,rate=16k,window=400,hop=160,offset=1", "offset has no effect here: it needs log-"),
        (f"{MEL},band=3", "did you mean bands?"),
        (f"{MEL},n_mels=64", "bands is given twice, as 40 and as 64"),
        (f"{MEL},low=9k", "low=9k is out of range"),
        (f"{MEL},low=5k", "must be below high"),
        (f"{MEL},coefficients=13", "it needs mfcc"),
        (f"{MEL},center=false,pad=reflect", "it needs center=true"),
        (f"{MEL},center=maybe", "choose from true, false"),
        (f"{MEL},offset=1e-6", "log must be stated too"),
        (f"{MEL},power=1", "amplitude-db is 20 log10"),
        (f"{MEL},log=ln", "silence has no logarithm"),
        (f"{MEL},log=ln,offset=1,top_db=80", "it needs a logarithm in decibels"),
        (f"{MEL},scale=2,normalize=peak", "normalize undoes it"),
        (f"{MEL},deviation=0", "out of range"),
    ],
)
def test_a_wrong_spec_is_refused_with_its_cause(text, cause):
    with pytest.raises(NNToolError, match=re.escape(cause)):
        parse_front_end(text)


@pytest.mark.parametrize(
    ("text", "frames", "length"),
    [
        ("mlperf-kws", 49, 16000),  # the peak may lie after the last frame
        ("tf.signal:mel,rate=16k,window=480,hop=320", 49, 15840),
        ("tf.signal:mel,rate=16k,window=480,hop=320,pad_end=true", 10, 3200),
        ("librosa:mel,rate=16k", 32, 16000),
        ("librosa:mel,rate=16k", 16, 7680),
        ("librosa:mel,rate=16k,clip=0.5s", 16, 8000),
    ],
)
def test_the_length_of_a_clip(text, frames, length):
    G = parse_front_end(text).graph(frames, FLOAT)
    assert (G.input_nodes()[0].dims.shape, G.output_nodes()[0].out_dims[0][0]) == ([1, length], frames)


def test_a_clip_must_give_the_networks_frames():
    with pytest.raises(NNToolError, match="need a clip of 7680 to 8191 samples, not 16000"):
        parse_front_end("librosa:mel,rate=16k,clip=1s").graph(16, FLOAT)
