"""Each operator is a class with its attributes, traits, example, rules, output shapes and reference arithmetic.

Every class of these modules is also found here, as in `ops.Conv2DParameters`.
"""

# ruff: noqa: F403
from nntool.graph.ops.activations import *
from nntool.graph.ops.base import *
from nntool.graph.ops.binary import *
from nntool.graph.ops.boundary import *
from nntool.graph.ops.branches import *
from nntool.graph.ops.camera import *
from nntool.graph.ops.cepstrum import *
from nntool.graph.ops.curves import *
from nntool.graph.ops.detection import *
from nntool.graph.ops.filters import *
from nntool.graph.ops.fourier import *
from nntool.graph.ops.layout import *
from nntool.graph.ops.maths import *
from nntool.graph.ops.micro_features import *
from nntool.graph.ops.opaque import *
from nntool.graph.ops.peak import *
from nntool.graph.ops.quantize import *
from nntool.graph.ops.recurrent import *
from nntool.graph.ops.reductions import *
from nntool.graph.ops.resize import *
from nntool.graph.ops.signal import *
from nntool.graph.ops.slices import *
from nntool.graph.ops.softmax import *
from nntool.graph.ops.spectrogram import *
from nntool.graph.ops.suppression import *
from nntool.graph.ops.svdf import *
from nntool.graph.ops.top_k import *
from nntool.graph.ops.window import *
from nntool.graph.ops.yolo import *
