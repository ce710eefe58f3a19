"""Seeded damage to a state."""

import json

ODD_VALUES = [None, True, 0, 1, -1, 2, 7, 2**31, -(2**62), 10**30, 0.5, 1e300, "", "int8", "same", [], [0], [[]], {}]


def damaged_bytes(content, rng):
    start = int(rng.integers(len(content)))
    rest = content[start + int(rng.choice([0, 1, 1, 1, 30, len(content)])) :]
    return content[:start] + bytes([rng.choice(list(b'0123456789-e."[]{},: ax\xff'))]) + rest


def edited(content, rng):
    """One value is replaced or removed, and the checksum is gone, so that the checks behind it are reached."""
    document = json.loads(content)
    del document["checksum"]
    found = list(places(document))
    owner, key = found[rng.integers(len(found))]
    if (how := rng.random()) < 0.15:
        del owner[key]
    elif how < 0.4:
        alike = [other[name] for other, name in found if type(other[name]) is type(owner[key])]
        owner[key] = json.loads(json.dumps(alike[rng.integers(len(alike))]))
    else:
        owner[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return json.dumps(document).encode()


def places(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(each, dict | list):
            yield from places(each)
