"""File system behaviour of saving and loading, and the size of a saved model."""

import errno
import os
import pickle
import signal
import stat
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import bosky
import numpy as np
import pytest
import sklearn.ensemble
from bosky._report import Report
from sklearn.datasets import make_classification, make_friedman1
from support.paths import TESTS

SAVED_DIRECTORY = TESTS / "saved_models" / "v1"
OLD_MODEL_PATH, NEW_MODEL_PATH = (
    SAVED_DIRECTORY / "classifier.bosky",
    SAVED_DIRECTORY / "regressor.bosky",
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX files and limits")


@pytest.fixture
def target(tmp_path):
    """A path that already holds a model."""
    path = tmp_path / "model.bosky"
    path.write_bytes(OLD_MODEL_PATH.read_bytes())
    return path


def save_with_file_size_limit(target, sigxfsz_handler):
    """Save with RLIMIT_FSIZE at half the file size, and return the subprocess's exit code."""
    script = f"""
import resource, signal, sys, bosky
model = bosky.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.{sigxfsz_handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (len(model.to_bytes()) // 2,) * 2)
try:
    model.save(sys.argv[2])
except OSError as error:
    sys.exit(error.errno)
"""
    return subprocess.run(
        [sys.executable, "-c", script, NEW_MODEL_PATH, target], check=False
    ).returncode


@posix_only
def test_write_error_keeps_old_file_and_removes_temporary_file(target):
    assert save_with_file_size_limit(target, "SIG_IGN") == errno.EFBIG
    assert target.read_bytes() == OLD_MODEL_PATH.read_bytes()
    assert list(target.parent.iterdir()) == [target]


@posix_only
def test_process_killed_during_write_keeps_old_file(target):
    assert save_with_file_size_limit(target, "SIG_DFL") == -signal.SIGXFSZ
    assert target.read_bytes() == OLD_MODEL_PATH.read_bytes()


@posix_only
def test_saving_follows_a_link_and_keeps_permissions(target):
    target.chmod(0o600)
    link = target.with_name("latest")
    link.symlink_to(target.name)
    bosky.load(NEW_MODEL_PATH).save(link)
    assert link.is_symlink()
    assert bosky.load(target).task == "regression"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def save_model(path):
    bosky.load(NEW_MODEL_PATH).save(path)


def save_report(path):
    Report("<p>new</p>").save(path)


parametrize_writers = pytest.mark.parametrize("save", [save_model, save_report])
root_only = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="changes owners")
ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


def set_named_reader_acl(path, attribute):
    """The owner may write and user 4321 may read; the owning group and others have no access."""
    entries = [(0x01, 6, -1), (0x02, 4, 4321), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except (AttributeError, OSError):
        pytest.skip("the file system has no POSIX ACLs")
    return acl


@posix_only
@parametrize_writers
def test_saving_follows_dangling_links(tmp_path, save):
    (tmp_path / "versions").mkdir()
    (tmp_path / "latest").symlink_to("versions/current")
    (tmp_path / "versions" / "current").symlink_to("7")
    save(tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink()
    assert (tmp_path / "versions" / "current").is_symlink()
    assert (tmp_path / "versions" / "7").stat().st_size > 0


@posix_only
@parametrize_writers
def test_saving_rejects_a_cycle_of_links(tmp_path, save):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="loop") as raised:
        save(tmp_path / "loop")
    assert raised.value.errno == errno.ELOOP


@posix_only
@parametrize_writers
def test_new_file_supports_max_name_length_and_has_default_mode(tmp_path, save):
    path, reference_path = tmp_path / ("m" * 255), tmp_path / "reference_path"
    save(path)
    assert list(tmp_path.iterdir()) == [path]
    reference_path.touch()
    assert path.stat().st_mode == reference_path.stat().st_mode


@root_only
@parametrize_writers
def test_saving_keeps_the_owner_and_group(target, save):
    os.chown(target, 1234, 2345)
    target.chmod(0o440)
    save(target)
    status = target.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 2345, 0o440)


@root_only
@pytest.mark.parametrize(("groups", "expected"), [([2345], (2345, 0o664)), ([], (3456, 0o644))])
def test_saving_as_another_user_does_not_widen_group_permissions(groups, expected):
    script = f"""
import os, sys, bosky
model = bosky.load(sys.argv[1])
os.setgroups({groups})
os.setgid(3456)
os.setuid(3456)
model.save(sys.argv[2])
"""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o777)
        (target := Path(directory, "model.bosky")).touch()
        os.chown(target, 1234, 2345)
        target.chmod(0o664)
        subprocess.run([sys.executable, "-c", script, NEW_MODEL_PATH, target], check=True)
        assert (target.stat().st_gid, stat.S_IMODE(target.stat().st_mode)) == expected


@parametrize_writers
def test_saving_keeps_an_acl(target, save):
    acl = set_named_reader_acl(target, ACCESS_ACL)
    save(target)
    assert os.getxattr(target, ACCESS_ACL) == acl


@parametrize_writers
def test_replaced_file_does_not_inherit_default_acl(target, save):
    set_named_reader_acl(target.parent, DEFAULT_ACL)
    save(target)
    assert ACCESS_ACL not in os.listxattr(target)


@posix_only
def test_saving_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        bosky.load(NEW_MODEL_PATH).save(pipe)
    assert pipe.is_fifo()


@posix_only
def test_invalid_path_raises_same_error_as_open(tmp_path):
    model = bosky.load(OLD_MODEL_PATH)
    for operation in (bosky.load, model.save):
        with pytest.raises(FileNotFoundError, match="absent"):
            operation(tmp_path / "absent" / "model.bosky")
        with pytest.raises(IsADirectoryError):
            operation(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda file: file[:-1], "truncated"),
        (lambda file: file[:10], "truncated"),
        (lambda file: file + b"\n", "damaged: its length exceeds"),
        (
            lambda file: file[:99] + bytes([file[99] ^ 1]) + file[100:],
            "damaged: its CRC-32 checksum",
        ),
        (lambda file: file[:8] + struct.pack("<I", 99) + file[12:], "version 99.*upgrade"),
        (lambda file: file[:12] + struct.pack("<Q", 2**63) + file[20:], "truncated"),
        (lambda file: file.replace(b"\r\n", b"\n"), "not a bosky model"),
        (lambda file: pickle.dumps(file), "not a bosky model"),
        (lambda file: b"", "not a bosky model"),
    ],
)
def test_corrupt_file_raises_with_cause(target, corrupt, message):
    target.write_bytes(corrupt(target.read_bytes()))
    with pytest.raises(ValueError, match=message):
        bosky.load(target)


@posix_only
def test_huge_non_model_file_is_rejected_without_reading(tmp_path):
    with (path := tmp_path / "huge").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(ValueError, match="not a bosky model"):
        bosky.load(path)


@pytest.mark.parametrize(
    ("class_name", "data"),
    [
        ("RandomForestClassifier", make_classification(2000, 10, flip_y=0.1, random_state=0)),
        ("RandomForestRegressor", make_friedman1(1000, 5, noise=1, random_state=0)),
    ],
)
def test_model_is_much_smaller_than_sklearn_pickle(class_name, data):
    bosky_forest, sklearn_forest = (
        getattr(library, class_name)(random_state=0).fit(*data)
        for library in (bosky, sklearn.ensemble)
    )
    size = len(pickle.dumps(sklearn_forest))
    assert len(bosky_forest.model_.to_bytes()) < size / 10
    assert bosky_forest.model_.nbytes < size / 4


def test_file_size_per_node_is_independent_of_class_count():
    X, y = np.random.default_rng(0).random((3000, 4)), np.arange(3000) % 1000
    model = bosky.RandomForestClassifier(10, random_state=0).fit(X, y).model_
    assert len(model.to_bytes()) < 5 * model.n_nodes
