"""A re-entrant lock. Where it is compiled, the quicker lock.pyx replaces this."""

import threading

Lock = threading.RLock
