"""What the mutations of every format share: numbers that are likely to matter, and damage to plain bytes."""

import math

import numpy as np

SMALL = [0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 33, -1, -2]
LARGE = [127, 128, 255, 256, 1000, 2**12, 2**15 - 1, 2**15, 2**16, 2**20, 2**25, 2**31 - 1, -129, -(2**31)]
REALS = [0.0, -0.0, -1.0, math.nan, math.inf, -math.inf, 1e-45, 1e-38, 1e-20, 1e-9, 1e-4, 1.0, 300.0, 1e9, 1e20, 3e38]


def odd_integer(old, rng):
    near = [old + 1, old - 1, old * 2, old // 2]
    return max(min(rng.choice(rng.choice([near, SMALL, SMALL, LARGE])), 2**31 - 1), -(2**31))


def odd_real(old, rng):
    return rng.choice(REALS) if rng.random() < 0.6 else max(min(old * 2.0 ** rng.randint(-24, 24), 3e38), -3e38)


def odd_index(count, rng):
    """Mostly a valid one, since that gets further."""
    return rng.randrange(count) if count and rng.random() < 0.8 else rng.choice([-1, -2, count, 2**31 - 1])


def odd_list(old, rng, item):
    """One item is changed by `item(old)`, removed, repeated or moved."""
    values, how = list(old), rng.random()
    if not values:
        return [item(0)]
    place = rng.randrange(len(values))
    if how < 0.65:
        values[place] = item(values[place])
    elif how < 0.77:
        del values[place]
    elif how < 0.89:
        values.insert(place, values[place])
    elif how < 0.97:
        rng.shuffle(values)
    else:
        values = []
    return values


def odd_array(array, rng):
    """One value or all of them are changed."""
    flat = array.flatten()
    if flat.size:
        place = rng.randrange(flat.size)
        old = flat[place].item()
        new = odd_real(old, rng) if flat.dtype.kind == "f" else odd_integer(int(old), rng)
        with np.errstate(over="ignore"):
            flat[place if rng.random() < 0.7 else slice(None)] = np.array(new).astype(flat.dtype)
    return flat.reshape(array.shape)


def truncate(content, rng):
    return content[: rng.randrange(len(content))]


def scramble(content, rng):
    """Tables lie at the ends of a file, and weights in between."""
    damaged = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        distance = rng.randrange(min(len(content), rng.choice([256, 8192, len(content)])))
        damaged[rng.choice([distance, -1 - distance])] = rng.choice([0, 1, 255, rng.randrange(256)])
    return bytes(damaged)


def splice(content, rng):
    start = rng.randrange(len(content))
    return content[:start] + rng.randbytes(rng.choice([0, 1, 4])) + content[start + rng.choice([1, 4, 64]) :]
