"""Loading, describing and merging under a memory limit, and memory use relative to file size."""

import os
import struct
import subprocess
import sys

import bosky
import numpy as np
import pytest
from support import reference_reader

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets RLIMIT_AS")

PRELUDE = """
import os, resource, sys
import numpy as np
import bosky

def read_status_bytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))
"""

# Forks children with limits that increase by 2 MiB, until the operation succeeds.
MEMORY_LIMIT_SWEEP = """
for margin in range(0, 2**31, 2**21):
    if (pid := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_AS, (read_status_bytes("VmSize") + margin,) * 2)
        try:
            {operation}
        except MemoryError:
            os._exit(10)
        os._exit(0)
    if (exit_code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != 10:
        break
print(exit_code, margin)
"""


def run_script(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, *arguments]
    # A second malloc arena would reserve address space that a later RLIMIT_AS does not restrict.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    result = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=600, env=environment
    )
    return [int(token) for token in result.stdout.split()], result.stderr


def make_labels(prefix, count):
    return np.array([f"{prefix} {index}" for index in range(count)], dtype=object)


@pytest.fixture(scope="module", params=["levels", "classes"])
def large_model_paths(request, tmp_path_factory):
    """The paths of two models, each with 100,000 distinct levels or classes."""
    paths = []
    for prefix in "ab":
        labels = np.repeat(make_labels(prefix, 100_000), 2)
        numbers = np.arange(len(labels))
        if request.param == "levels":
            forest = bosky.ExtraTreesRegressor(2, max_depth=2).fit({"level": labels}, numbers)
        else:
            forest = bosky.ExtraTreesClassifier(2, max_depth=2).fit({"x": numbers}, labels)
        paths.append(tmp_path_factory.mktemp("models") / "model.bosky")
        forest.save(paths[-1])
    return paths


@pytest.mark.slow
@pytest.mark.parametrize(
    "operation",
    ["bosky.load(sys.argv[1], 1)", "models[0].describe()", "bosky.merge(models).to_bytes()"],
)
def test_memory_limit_raises_memory_error(large_model_paths, operation):
    setup = "" if "load" in operation else "models = [bosky.load(p, 1) for p in sys.argv[1:]]"
    script = f"bosky.load, bosky.merge\n{setup}\n" + MEMORY_LIMIT_SWEEP.format(operation=operation)
    (exit_code, _), errors = run_script(script, *large_model_paths)
    assert exit_code == 0, errors


@pytest.mark.slow
def test_memory_limit_raises_memory_error_in_fit_with_many_classes():
    script = """
y = np.array([f"class {index}" for index in range(100_000)], dtype=object)
X, forest = np.arange(len(y))[:, None], bosky.ExtraTreesClassifier(1, max_depth=2, n_jobs=1)
"""
    (exit_code, margin), errors = run_script(
        script + MEMORY_LIMIT_SWEEP.format(operation="forest.fit(X, y)")
    )
    assert exit_code == 0, errors
    assert margin > 0


def measure_peak_memory(path):
    """Return the bytes that loading and describing add to the peak resident size."""
    script = """
bosky.load
before = read_status_bytes("VmHWM")
bosky.load(sys.argv[1], 1).describe()
print(read_status_bytes("VmHWM") - before)
"""
    return run_script(script, path)[0][0]


def test_repeated_small_trees_share_their_memory(tmp_path):
    forest = bosky.RandomForestRegressor(100_000, random_state=0).fit([[0], [1]], [0, 1])
    forest.save(path := tmp_path / "model.bosky")
    assert measure_peak_memory(path) < 250 * len(forest)


def encode_byte_planes(numbers):
    planes = np.asarray(numbers, "<u8").view(np.uint8).reshape(-1, 8).T
    return [
        plane.tobytes() for plane in planes[: max(1, (int(max(numbers)).bit_length() + 7) // 8)]
    ]


def test_worst_case_memory_is_within_documented_multiple_of_file_size(tmp_path):
    """Distinct one-leaf trees take the most memory for each byte of their arrays."""
    tree_count, trees = 2**16, np.arange(2**16)
    description = struct.pack("<QQQQBQQ", 1, 0, 0, 0, 1, 1, 0)
    one_bits = struct.unpack("<Q", struct.pack("<d", 1))[0]
    arrays = [
        encode_byte_planes([0, *[2, 0, 0] * tree_count]),
        *[[b""]] * 2,
        encode_byte_planes([2] * tree_count),
        *[[b""]] * 4,
        *(
            encode_byte_planes([first, *[step] * 255])
            for first, step in [(1, 1), (one_bits, 1), (one_bits, 1)]
        ),
        encode_byte_planes(trees % 256),
        encode_byte_planes([one_bits, *[1] * 255]),
        encode_byte_planes(trees // 256),
    ]
    file = reference_reader.write_parts([(0, [[description]]), (1, arrays)])
    (path := tmp_path / "model.bosky").write_bytes(file)
    assert bosky.load(path).n_trees == tree_count
    # The file is uncompressed, so its length is the total size of its arrays.
    assert measure_peak_memory(path) < 150 * len(file)


def test_describe_rejects_too_many_unnamed_columns():
    model = bosky.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).model_
    (role, [[description]]), *others = reference_reader.read_parts(model.to_bytes())
    widened = (role, [[struct.pack("<Q", 2**28) + description[8:]]])
    model = bosky.Model.from_bytes(reference_reader.write_parts([widened, *others]))
    assert model.n_columns == 2**28
    with pytest.raises(ValueError, match="at most 1,048,576 unnamed columns"):
        model.describe()


def test_long_class_name_does_not_pad_other_classes():
    labels = np.array([*make_labels("class", 2000), "x" * 100_000], dtype=object)
    tree = bosky.DecisionTreeClassifier(max_depth=1).fit(np.arange(2001)[:, None], labels)
    assert tree.model_.classes.nbytes < 10**6


@pytest.mark.slow
def test_too_many_classes_are_rejected_before_they_are_copied():
    script = """
y = np.random.default_rng(0).permutation(2**24 + 1)
X, forest = np.zeros((len(y), 1), np.float32), bosky.RandomForestClassifier()
resource.setrlimit(resource.RLIMIT_AS, (read_status_bytes("VmSize") + 2**30,) * 2)
try:
    forest.fit(X, y)
except ValueError as error:
    sys.stderr.write(str(error))
"""
    assert "too many classes or outputs: got 16777217" in run_script(script)[1]
