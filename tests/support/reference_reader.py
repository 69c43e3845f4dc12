"""A reader of model files that follows docs/file-format.md and shares no code with the product.

`python tests/support/reference_reader.py DIRECTORY` writes the saved models there uncompressed, so
that a fuzzer's mutations reach the encoded values.
"""

import io
import itertools
import math
import struct
import sys
import zlib
from pathlib import Path

import pyarrow

MASK = 2**64 - 1
VERSION = 2


class Stream(io.BytesIO):
    def __init__(self, data, version=VERSION):
        super().__init__(data)
        self.version = version

    def read_int(self, size=8, signed=False):
        return int.from_bytes(self.read(size), "little", signed=signed)

    def read_float(self):
        return struct.unpack("<d", self.read(8))[0]

    def read_list(self, read_item):
        return [read_item() for _ in range(self.read_int())]

    def read_blob(self):
        return self.read(self.read_int())

    def read_text(self):
        return self.read_blob().decode()

    def read_array(self):
        length, zstd = self.read_int(), pyarrow.Codec("zstd")
        planes = self.read_list(self.read_blob)
        return [p if len(p) == length else zstd.decompress(p, length, asbytes=True) for p in planes]

    def read_label(self):
        readers = [
            lambda: bool(self.read_int(1)),
            lambda: self.read_int(16, True),
            self.read_float,
            self.read_text,
        ]
        return readers[self.read_int(1)]()

    def skip_run(self):
        self.read(49)
        if self.version >= 2 and self.read_int(1) == 4:
            self.read_list(lambda: self.read_list(self.read_float))
        if self.version >= 2:
            self.read(9)

    def read_kind(self):
        match self.read_int(1):
            case 1:
                return {"origin": self.read_int(16, True)}
            case 2:
                return {
                    "unit": self.read_int(),
                    "origin": self.read_int(8, True),
                    "utc": self.read_int(1),
                }
            case 3:
                return {"unit": self.read_int(), "origin": self.read_int(8, True)}
            case 4:
                return {"levels": self.read_list(self.read_label), "ordered": self.read_int(1)}
            case 5:
                return {"levels": [], "ordered": self.read_int(1)}
        return {}

    def read_calibration(self):
        """Each output's floor, pooled steps, steps by class, and two flags."""

        def read_steps():
            return self.read_list(lambda: (self.read_float(), self.read_float()))

        def read_output():
            floor, pooled = self.read_float(), read_steps()
            if self.version == 1:
                return floor, pooled, [], 1, 0
            return floor, pooled, self.read_list(read_steps), self.read_int(1), self.read_int(1)

        return self.read_list(read_output)

    def read_quantiles(self):
        """The default quantiles, and by output, tree and leaf the (target, probability) pairs."""

        def read_tree(values):
            leaves, previous = [[]], 0
            for rank in self.read_list(lambda: self.read_int(4)):
                cumulative = self.read_int(4)
                leaves[-1].append((values[rank], (cumulative - previous) / 2**31))
                if not (previous := cumulative % 2**31):
                    leaves.append([])
            return leaves[:-1]

        def read_output():
            values = self.read_list(self.read_float)
            return self.read_list(lambda: read_tree(values))

        return self.read_list(self.read_float), self.read_list(read_output)


def read_version(file):
    (version,) = struct.unpack("<I", file[8:12])
    assert 1 <= version <= VERSION
    return version


def read_parts(file):
    """Each part's role and its arrays, as lists of decompressed planes."""
    assert file[:20] == b"\x89BOSKY\r\n" + struct.pack("<IQ", read_version(file), len(file))
    assert file[-4:] == struct.pack("<I", zlib.crc32(file[:-4]))
    stream = Stream(file[20:-4])
    parts = stream.read_list(lambda: (stream.read_int(1), stream.read_list(stream.read_array)))
    assert not any(stream.read())
    return parts


def write_parts(parts, version=VERSION):
    """A file of these parts, with nothing compressed."""

    def encode_list(items):
        return struct.pack("<Q", len(items)) + b"".join(items)

    def encode_array(planes):
        length = struct.pack("<Q", len(planes[0]))
        return length + encode_list([length + plane for plane in planes])

    body = encode_list(
        [bytes([role]) + encode_list([encode_array(a) for a in arrays]) for role, arrays in parts]
    )
    file = b"\x89BOSKY\r\n" + struct.pack("<IQ", version, len(body) + 24) + body
    return file + struct.pack("<I", zlib.crc32(file))


def decode_float(bits):
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def decode_dictionary(*fields, indices):
    records = list(zip(*map(itertools.accumulate, fields), strict=True))
    return ([field & MASK for field in records[index]] for index in indices)


def hash_level_position(seed, level):
    z = (seed + level * 0xD1342543DE82EF95 + 0x9E3779B97F4A7C15) & MASK
    z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & MASK
    z = ((z ^ z >> 27) * 0x94D049BB133111EB) & MASK
    return (z ^ z >> 31) >> 40


class Forest:
    def __init__(self, file):
        parts, self.version = read_parts(file), read_version(file)
        (stream,) = [Stream(arrays[0][0], self.version) for role, arrays in parts if role == 0]
        self.columns, self.names = stream.read_int(), stream.read_list(stream.read_text)
        self.kinds = dict(stream.read_list(lambda: (stream.read_int(), stream.read_kind())))
        self.missing_codes = stream.read_list(stream.read_float) if self.version >= 2 else []
        self.task, self.width = stream.read_int(1), 1
        if self.task == 0:
            self.classes = stream.read_list(lambda: stream.read_list(stream.read_label))
            self.width = sum(map(len, self.classes))
        elif self.task == 1:
            self.width = stream.read_int()
        elif self.task == 2:
            self.sample_size, self.offset = stream.read_int(), stream.read_float()
        stream.read_list(stream.skip_run)
        assert not stream.read()
        self.trees = [
            tree for role, arrays in parts if role == 1 for tree in self.read_group(arrays)
        ]

    def read_group(self, arrays):
        numbers = [[int.from_bytes(n, "little") for n in zip(*a, strict=True)] for a in arrays]
        settings, seeds, positions, nodes, classes = map(iter, numbers[:5])
        splits = decode_dictionary(*numbers[5:7], indices=numbers[7])
        leaves = decode_dictionary(*numbers[8:11], indices=numbers[11])
        values = (
            decode_float(bits) for (bits,) in decode_dictionary(numbers[12], indices=numbers[13])
        )

        def take_items(source, count):
            return [next(source) for _ in range(count)]

        def read_subtree():
            """A leaf as a dict or a split as a tuple, and the number of splits."""
            if (code := next(nodes)) < 2:
                column, bits = next(splits)
                (left, left_count), (right, right_count) = read_subtree(), read_subtree()
                return (
                    column,
                    decode_float(bits),
                    code == 1,
                    left,
                    right,
                ), left_count + right_count + 1
            next(leaves)
            if code > 2:
                return {code - 3: 1.0}, 0
            indices = take_items(classes, next(classes)) if self.task == 0 else range(self.width)
            return {index: next(values) for index in indices}, 0

        last_maps = {}

        def read_order(column, count):
            """Each level's position, or None if the tree treats the level as missing."""
            match next(settings):
                case 0:
                    seed = next(seeds)
                    return [hash_level_position(seed, level) for level in range(count)]
                case 1:
                    return take_items(positions, count)
                case 2:
                    return range(count)
                case 3:
                    last_maps[column] = take_items(positions, count), next(settings)
            entries, original_count = last_maps[column]
            original = read_order(column, original_count)
            return [original[entry - 1] if entry else None for entry in entries]

        ordered = take_items(settings, next(settings)) if self.version >= 2 else []
        level_counts = {
            column: len(kind["levels"])
            for column, kind in self.kinds.items()
            if kind.get("ordered") == 0 or column in ordered
        }
        for _criterion in settings:
            root, split_count = read_subtree()
            take_items(values, split_count * next(settings))
            take_items(values, split_count * self.width * next(settings))
            yield root, {column: read_order(column, n) for column, n in level_counts.items()}
        for source in (seeds, positions, nodes, classes, splits, leaves, values):
            assert next(source, None) is None

    def read_value(self, row, column, orders):
        """The number that a split compares. In `row`, None is missing and times are nanoseconds."""
        value, kind = row[column], self.kinds.get(column, {})
        if value is None or value not in kind.get("levels", [value]):
            return None
        if value in self.missing_codes and kind.keys() <= {"origin"}:
            return None
        if "levels" in kind:
            index = kind["levels"].index(value)
            return orders[column][index] if column in orders else index
        return float((value // kind["unit"] if "unit" in kind else value) - kind.get("origin", 0))

    def predict(self, row):
        sums = [0.0] * self.width
        for node, orders in self.trees:
            while isinstance(node, tuple):
                column, threshold, missing_left, left, right = node
                value = self.read_value(row, column, orders)
                node = left if (missing_left if value is None else value <= threshold) else right
            for index, value in node.items():
                sums[index] += value
        means = [total / len(self.trees) for total in sums]
        if self.task != 2:
            return means
        n = self.sample_size
        return [-(2 ** (-means[0] / (2 * (math.log(n - 1) + 0.5772156649015329) - 2 + 2 / n)))]


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in Path(__file__).parents[1].glob("saved_models/v*/*.bosky"):
        file = path.read_bytes()
        (output_directory / path.name).write_bytes(
            write_parts(read_parts(file), read_version(file))
        )
