"""Synthesize the example's data set with eSpeak NG, as one-second WAV files in a folder for each class.

Needs SciPy, soundfile and the espeak-ng program. See README.md.
"""

import argparse
import io
import re
import subprocess
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

HERE = Path(__file__).parent
LABELS = (HERE / "labels.txt").read_text("utf-8").splitlines()
KEYWORDS = [label for label in LABELS if label not in ("other", "silence")]
OTHER_WORDS = (
    "zero one two three four five six seven eight nine bed bird cat dog happy house tree wow up down on off "
    "follow learn light shop less goat near ride then turn please now and water open hello table music"
)
ACCENTS = ("en-gb", "en-us", "en-gb-scotland", "en-gb-x-gbclan", "en-gb-x-rp", "en-gb-x-gbcwmd", "en-029", "en-us-nyc")
RECORDING = "go hello left stop"
RATE = 16000
CLIPS_PER_CLASS = {"test": 250, "train": 750}
HELD_OUT = 4  # every fourth voice speaks only in the test set

random = np.random.default_rng(1)


def list_voices() -> list[str]:
    listing = subprocess.run(
        ["espeak-ng", "--voices=variant"], capture_output=True, encoding="utf-8", check=True
    ).stdout
    return sorted(re.findall(r"!v/(\w+) *$", listing, re.MULTILINE))


def speak(text: str, voice: str) -> np.ndarray:
    """Returns speech in a random accent, speed and pitch, with a peak of 1 and no silence at its ends."""
    speed, pitch = random.integers(110, 220), random.integers(20, 80)
    command = ["espeak-ng", "--stdout", f"-v{random.choice(ACCENTS)}+{voice}", f"-s{speed}", f"-p{pitch}", text]
    samples, rate = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    speech = signal.resample_poly(samples, RATE, rate)
    speech /= np.abs(speech).max()
    audible = np.flatnonzero(np.abs(speech) > 0.02)
    return speech[audible[0] : audible[-1] + 1]


def noise(length: int) -> np.ndarray:
    """Returns noise between white and brown, with an RMS of 1."""
    samples = signal.lfilter([1], [1, -random.uniform(0, 0.98)], random.standard_normal(length))
    return samples / samples.std()


def decibels(low: float, high: float) -> float:
    return 10 ** (random.uniform(low, high) / 20)


def clip(label: str, voice: str) -> np.ndarray:
    """Returns a second of sound with the word at a random place, level and signal-to-noise ratio."""
    if label == "silence":
        return noise(RATE) * decibels(-90, -25)
    # A stream also passes over the ends of words, which must not count as a keyword.
    is_fragment = label == "other" and random.random() < 0.25
    words = [label] if label != "other" else KEYWORDS if is_fragment else OTHER_WORDS.split()
    speech = speak(random.choice(words), voice)[:RATE] * decibels(-30, 0)
    level = speech.std()
    if is_fragment:
        length = int(len(speech) * random.uniform(0.15, 0.4))
        start, speech = (0, speech[-length:]) if random.random() < 0.5 else (RATE - length, speech[:length])
    else:
        start = random.integers(RATE - len(speech) + 1)
    return np.pad(speech, (start, RATE - start - len(speech))) + noise(RATE) * level * decibels(-45, 0)


def write(path: Path, sound: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.clip(np.round(sound * 32768), -32768, 32767).astype(np.int16), RATE)


def write_samples(voices: list[str]) -> None:
    """Writes the example's own sounds: a further clip of each class, and a recording of several words."""
    for label in LABELS:
        write(HERE / "sounds" / f"{label}.wav", clip(label, random.choice(voices)))
    voice, pause = random.choice(voices), RATE * 2 // 5
    speech = np.concatenate([np.pad(speak(word, voice), pause) for word in RECORDING.split()])
    write(HERE / "recording.flac", 0.5 * speech + 0.001 * noise(len(speech)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/keywords_data"))
    folder = parser.parse_args().data
    every_voice = list_voices()
    voices = {"test": every_voice[::HELD_OUT]}
    voices["train"] = [voice for voice in every_voice if voice not in voices["test"]]
    for split, count in CLIPS_PER_CLASS.items():
        for label in LABELS:
            for number in range(count):
                write(folder / split / label / f"{number:03}.wav", clip(label, random.choice(voices[split])))
        print(f"{split}: {count * len(LABELS)} clips in {len(voices[split])} voices", flush=True)
    write_samples(voices["test"])


if __name__ == "__main__":
    main()
