"""Sounds, and the features that TFLite Micro's own front ends give for them.

`python -m tests.audio.micro_references audio_preprocessor_int8.tflite` writes them anew. It needs the packages
`tflite-micro` and `pymicro-features` 2.0.2, and a glibc before 2.41, whose `log1pf` is fdlibm's.
"""

import sys
from pathlib import Path

import numpy as np

KEPT = Path(__file__).with_suffix(".npz")
LENGTH = 8000


def sounds():
    """In whole numbers throughout, so that they are the same everywhere."""
    rng, time = np.random.default_rng(0), np.arange(LENGTH)
    noise = rng.integers(-3000, 3001, LENGTH)
    buzz = (time * time // 3000 + time) % 128 - 64
    vowels = np.convolve(buzz, [1, 3, 4, 2, -2, -3, -1, 2, 2], "same") * (time % 2600) // 150
    near_the_middle = np.abs(time % 160 - 80) < 3  # of a window, where a weight of 1 lets -32768 through
    found = {
        "vowels": vowels + noise // 100,
        "noise": noise,
        "near silence": noise // 2000,
        "silence": 0 * time,
        "clipped": 300 * vowels,
        "full scale": np.sign(noise) << 16,
        "square sweep": np.sign(buzz) << 16,
        "lowest": 0 * time - 32768,
        "clicks": np.where(near_the_middle & (noise > 1500), -32768, noise // 30),
        "ramps": (time % 160 - 79) * 400 - 32768,
    }
    return {name: np.clip(sound, -32768, 32767).astype(np.int16) for name, sound in found.items()}


def _by_the_model(sound, path):
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_file(path)
    for start in range(0, LENGTH - 479, 320):
        interpreter.set_input(sound[None, start : start + 480], 0)
        interpreter.invoke()
        yield interpreter.get_output(0).copy()


def _by_the_microfrontend(sound):
    from pymicro_features import MicroFrontend

    front_end = MicroFrontend()
    return filter(None, (front_end.process_samples(part.tobytes()).features for part in sound.reshape(-1, 160)))


if __name__ == "__main__":
    speech = np.int8([list(_by_the_model(sound, sys.argv[1])) for sound in sounds().values()])
    wake_word = np.float32([list(_by_the_microfrontend(sound)) for sound in sounds().values()])
    np.savez_compressed(KEPT, **{"micro-speech": speech, "micro-wake-word": wake_word})
