"""The lock that makes deferred imports safe across `fork`.

Python holds a module's lock while it imports the module. If another thread forks at that time, the
child inherits the acquired lock, and deadlocks when it imports the module. Function-level imports
therefore run `with import_lock:`, and `fork` acquires `import_lock` first.
"""

# `before` handlers run in reverse order of registration. Importing `logging` first makes its
# handler run after this module's, as required: it acquires a lock that an import may need.
import logging  # noqa: F401
import os
import threading

import_lock = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=import_lock.acquire,
        after_in_parent=import_lock.release,
        after_in_child=import_lock.release,
    )
