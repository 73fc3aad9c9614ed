"""Keeping a submission to its own folder, with Linux's Landlock (`man 7 landlock`).

Any user may do this to their own process, and nothing in that process can undo it.
"""

import ctypes
import os
import struct
import sys
from importlib import import_module
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the system calls
_NO_NEW_PRIVILEGES = 38
_READ = 0b1101  # run a file, read a file and list a folder
_ON_FILES = 0b111 | 1 << 14  # run, write, read and truncate; the other rights are for folders
_SYSTEM = """/usr /bin /lib /lib64 /nix/store /etc/ld.so.cache /etc/alternatives /etc/localtime
/dev/urandom /proc/self /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system /sys/fs/cgroup"""


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in (number, *arguments)]
    return ctypes.CDLL(None).syscall(*words)


def landlock_version() -> int:
    """0 where there is no Landlock."""
    return max(_call(_CREATE_RULESET, None, 0, 1), 0) if sys.platform == "linux" else 0


def _readable() -> list[Path]:
    """Python and the packages. A checkout holds the solutions, and `activate` may hold keys."""
    parts = ["lib", "lib64", "share", "pyvenv.cfg"]
    python = [Path(prefix, part) for prefix in (sys.prefix, sys.base_prefix) for part in parts]
    installed = [path for path in map(Path, sys.path) if any(path.glob("*.dist-info"))]
    ours = [import_module(name).__path__[0] for name in ("cpm_core", "cpm_explain", "cpm_book")]
    return [*python, *installed, *map(Path, [sys.executable, *ours, *_SYSTEM.split()])]


def confine() -> None:
    """Allow this process to write only in its working folder, and to read only that and software.

    From version 4 it cannot use TCP, and from version 6 it cannot signal other programs.
    """
    if not (version := landlock_version()):
        return
    everything = (1 << min(12 + version, 15)) - 1
    guarded = struct.pack("QQQ", everything, 0b11 * (version >= 4), 0b11 * (version >= 6))
    rules = _call(_CREATE_RULESET, guarded, len(guarded), 0)
    writable = dict.fromkeys([Path.cwd(), Path("/dev/null"), Path("/dev/shm")], everything)
    for path, rights in (dict.fromkeys(_readable(), _READ) | writable).items():
        if path.exists():
            handle = os.open(path, os.O_PATH)
            allowed = rights if path.is_dir() else rights & _ON_FILES
            _call(_ADD_RULE, rules, 1, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    ctypes.CDLL(None).prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, [1, 0, 0, 0]))
    if _call(_RESTRICT_SELF, rules, 0):
        raise OSError("Landlock refused to confine the submission.")
