"""A child process that is forked while another thread runs bosky code inherits no held lock."""

import os
import textwrap

import pytest
from subprocesses import run_python

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# A thread calls `run_action`, which blocks in `pause_once`. The forked child then calls it again.
PROGRAM = """
import os, signal, sys, threading, time, warnings
import bosky

warnings.simplefilter("ignore", DeprecationWarning)
is_paused = threading.Event()

def pause_once():
    if threading.current_thread().name == "other" and not is_paused.is_set():
        is_paused.set()
        time.sleep(0.5)

{setup}
thread = threading.Thread(target=run_action, name="other")
thread.start()
assert is_paused.wait(60)
if (child := os.fork()) == 0:
    signal.alarm(30)
    run_action()
    os._exit(0)
thread.join()
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""

SETUPS = {
    "reading_a_table": """
        from bosky._data import read_training_table

        class PausingList(list):
            def __iter__(self):
                pause_once()
                return super().__iter__()

        def run_action():
            read_training_table({"a": PausingList([1, 2])})
    """,
    "importing_on_first_use": """
        class PausingFinder:
            def find_spec(name, path, target=None):
                if name == "bosky._data":
                    spec = importlib.machinery.PathFinder.find_spec(name, path)
                    execute = spec.loader.exec_module
                    spec.loader.exec_module = lambda module: (pause_once(), execute(module))
                    return spec

        import importlib.machinery
        sys.meta_path.insert(0, PausingFinder)

        def run_action():
            bosky.Model
    """,
    "drawing_a_progress_bar": """
        import io
        from bosky._progress import open_progress_bar

        class PausingStream(io.StringIO):
            def write(self, text):
                pause_once()
                return len(text)

        def run_action():
            sys.stderr = PausingStream()
            with open_progress_bar(True, "fit", 1, "tree"):
                pass
    """,
}


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_forked_child_does_not_deadlock(setup):
    run_python(PROGRAM.format(setup=textwrap.dedent(setup)))
