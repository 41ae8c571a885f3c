"""Slow disks: ext4 on loop devices with cgroup I/O limits, in a private mount namespace.

The kernel counts no throttled time in the statistics of the device that has the limit. So a disk is
a loop device with direct I/O on top of a limited one, and looks as busy as a slow disk would.

A process of its own makes all this, and removes it when its input ends. So it also goes when the
benchmark is killed.
"""

import errno
import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

DISK_BYTES = 4 << 30  # Sparse.
SECTOR_BYTES = 512

# From linux/loop.h.
LOOP_CONFIGURE, LOOP_CTL_ADD, LOOP_CTL_REMOVE = 0x4C0A, 0x4C80, 0x4C81
LO_FLAGS_AUTOCLEAR, LO_FLAGS_DIRECT_IO = 4, 16
LOOP_CONFIG = struct.Struct("=II52xI240x")  # The file, the block size and the flags.


class UnavailableError(Exception):
    """This machine, or this user, cannot have such disks."""


@dataclass(frozen=True)
class Disk:
    folder: str
    device: str

    def counters(self) -> tuple[float, int]:
        """The seconds for which it has been busy, and the bytes that it has written."""
        fields = Path(f"/sys/block/{self.device}/stat").read_text().split()
        return int(fields[9]) / 1000, int(fields[6]) * SECTOR_BYTES


@dataclass(frozen=True)
class SlowDisks:
    disks: list[Disk]
    cgroup: str
    holder_pid: int

    def command(self, folder: Path, *words: str | Path) -> list[str | Path]:
        """The command, made to run in the folder, see the disks and obey their limits."""
        script = 'echo $$ > "$1/cgroup.procs" && cd "$2" && shift 2 && exec "$@"'
        enter = ["nsenter", "--mount", "--target", str(self.holder_pid)]
        return [*enter, "sh", "-c", script, "sh", self.cgroup, folder, *words]


@contextmanager
def slow_disks(folder: Path, count: int, bytes_a_second: int) -> Iterator[SlowDisks]:
    """The limit holds for each disk's reads, and for its writes."""
    command = ["unshare", "--mount", "--propagation", "private", sys.executable, "-P", __file__]
    try:
        holder = subprocess.Popen(
            [*command, str(folder.resolve()), str(count), str(bytes_a_second)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
    except OSError as error:
        raise UnavailableError(error) from error
    assert holder.stdout
    try:
        if answer := holder.stdout.readline():
            cgroup, disks = json.loads(answer)
            yield SlowDisks([Disk(*disk) for disk in disks], cgroup, holder.pid)
    finally:
        complaint = holder.communicate()[1].strip()
    if not answer:
        raise UnavailableError(" ".join(complaint.split()))
    if complaint:
        print(f"  removing the disks: {complaint}", file=sys.stderr)


# The rest runs in the holder.


def run(*command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise UnavailableError(done.stderr)


def once_free(remove: Callable[[], object]) -> None:
    """The kernel lets go of a device or a cgroup a moment after its last user."""
    deadline = time.monotonic() + 60
    while True:
        try:
            remove()
            return
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def add_loop(stack: ExitStack, backing: int) -> Path:
    """A new device, since a used one would bring its statistics along."""
    control = os.open("/dev/loop-control", os.O_RDONLY)
    stack.callback(os.close, control)
    number = fcntl.ioctl(control, LOOP_CTL_ADD, -1)
    stack.callback(once_free, lambda: fcntl.ioctl(control, LOOP_CTL_REMOVE, number))
    path = Path(f"/dev/loop{number}")
    device = stack.enter_context(path.open("r+b", buffering=0))
    flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO
    fcntl.ioctl(device, LOOP_CONFIGURE, LOOP_CONFIG.pack(backing, 4096, flags))
    return path


def mount(stack: ExitStack, kind: str, source: str | Path, target: str | Path) -> None:
    run("mount", "--types", kind, source, target)
    stack.callback(run, "umount", target)


def add_disk(stack: ExitStack, folder: Path) -> tuple[Disk, str]:
    """Also gives the numbers of the device that is to be limited."""
    folder.mkdir()
    with tempfile.TemporaryFile(dir=folder) as image:
        image.truncate(DISK_BYTES)
        lower = add_loop(stack, image.fileno())
    with lower.open("r+b", buffering=0) as opened:
        upper = add_loop(stack, opened.fileno())
    if Path(f"/sys/block/{upper.name}/loop/dio").read_text().strip() != "1":
        raise UnavailableError("loop devices have no direct I/O")
    run("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0,lazy_journal_init=0", upper)
    mount(stack, "ext4", upper, folder)
    return Disk(str(folder), upper.name), Path(f"/sys/block/{lower.name}/dev").read_text().strip()


def own_cgroup() -> tuple[Path, bool]:
    """In the hierarchy that controls I/O, and whether that is of version 2."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = {names: path for _, names, path in (line.split(":", 2) for line in lines)}
    is_unified = "blkio" not in paths
    root = Path("/sys/fs/cgroup" if is_unified else "/sys/fs/cgroup/blkio")
    return root / paths.get("" if is_unified else "blkio", "").lstrip("/"), is_unified


def members(cgroup: Path) -> set[int]:
    return set(map(int, (cgroup / "cgroup.procs").read_text().split()))


def move_members(source: Path, target: Path) -> None:
    for pid in members(source):
        with suppress(ProcessLookupError):
            (target / "cgroup.procs").write_text(str(pid))


def add_cgroup(stack: ExitStack, path: Path) -> Path:
    path.mkdir()
    stack.callback(once_free, path.rmdir)
    return path


def hand_down_io(stack: ExitStack, own: Path) -> None:
    """In version 2, a cgroup can limit its children only while it has no processes of its own."""
    control = own / "cgroup.subtree_control"
    if "io" in control.read_text().split():
        return
    has_io = "io" in (own / "cgroup.controllers").read_text().split()
    if not has_io or members(own) != {os.getpid(), os.getppid()}:
        raise UnavailableError(
            "it needs a cgroup to itself, with the io controller: "
            "systemd-run --scope -p Delegate=yes python -m bench --cases disks"
        )
    aside = add_cgroup(stack, own / f"calve-bench-{os.getpid()}-harness")
    stack.callback(move_members, aside, own)
    move_members(own, aside)
    control.write_text("+io")
    stack.callback(control.write_text, "-io")


def limit_device(cgroup: Path, is_unified: bool, numbers: str, rate: int) -> None:
    if is_unified:
        (cgroup / "io.max").write_text(f"{numbers} rbps={rate} wbps={rate}")
        return
    for direction in ("read", "write"):
        (cgroup / f"blkio.throttle.{direction}_bps_device").write_text(f"{numbers} {rate}")


def end_members(cgroup: Path) -> None:
    """Only SlowDisks.command() puts processes there."""
    while pids := members(cgroup):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)


def hold(folder: Path, count: int, rate: int) -> None:
    with ExitStack() as stack:
        own, is_unified = own_cgroup()
        if is_unified:
            hand_down_io(stack, own)
        cgroup = add_cgroup(stack, own / f"calve-bench-{os.getpid()}")
        # calve's ledger of disks lies there, and may remember earlier devices of the same names.
        mount(stack, "tmpfs", "tmpfs", "/dev/shm")
        disks = []
        for number in range(count):
            disk, limited = add_disk(stack, folder / f"disk-{number}")
            limit_device(cgroup, is_unified, limited, rate)
            disks.append((disk.folder, disk.device))
        stack.callback(end_members, cgroup)
        print(json.dumps([str(cgroup), disks]), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        hold(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
    except (OSError, UnavailableError) as error:
        sys.exit(str(error))
