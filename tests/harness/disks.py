"""Separate disks, in a mount namespace that ends with the test.

A path means the disk to calve, which runs in the namespace. The test reaches it through `seen`.
"""

import fcntl
import os
import shlex
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from .program import Argument, Calve

EXT4_IOC_SHUTDOWN, WITHOUT_FLUSHING = 0x8004587D, 2


@dataclass(frozen=True)
class Disk:
    path: Path
    seen: Path
    name: str  # The device's, as calve should give it.

    def folders(self) -> list[str]:
        """Of all shards, and of their copies, as `state/shard-...`."""
        root = self.seen / "calve-state"
        return sorted(str(path.relative_to(root)) for path in root.glob("*/*"))

    def fill(self, free_bytes: int = 0) -> None:
        """Takes all the room but so much."""
        with (self.seen / "ballast").open("ab", buffering=0) as ballast:
            with suppress(OSError):
                while True:
                    ballast.write(bytes(1 << 20))
            ballast.truncate(ballast.tell() - free_bytes)

    def fail(self) -> None:
        """From now on, every read and write of this image gives EIO."""
        assert self.name.startswith("loop")
        folder = os.open(self.seen, os.O_RDONLY)
        try:
            fcntl.ioctl(folder, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING))
        finally:
            os.close(folder)


class Mounts:
    def __init__(self, folder: Path, pid: int) -> None:
        self._folder = folder
        self._root = Path(f"/proc/{pid}/root")
        self._enter = ["nsenter", f"--target={pid}", "--mount"]
        if os.geteuid() != 0:
            self._enter += ["--user", "--preserve-credentials"]
        self._count = 0

    def admit(self, calve: Calve) -> None:
        """Makes it run in the namespace. The process id stays that of calve."""
        script = self._folder / f"enter-{calve.binary.parent.name}"
        enter, binary = shlex.join(self._enter), shlex.quote(str(calve.binary))
        script.write_text(f'#!/bin/sh\nexec {enter} --wdns="$PWD" {binary} "$@"\n')
        script.chmod(0o755)
        calve.binary = script

    def tmpfs(self, mib: int = 64) -> Disk:
        path, seen = self._mount("-t", "tmpfs", "-o", f"size={mib}m", "tmpfs")
        return Disk(path, seen, f"tmpfs-{_device_number(seen)}")

    def ext4(self, mib: int = 64) -> Disk:
        """On a loop device, which is freed with the mount."""
        image = self._folder / f"{self._count}.image"
        self._run("/sbin/mkfs.ext4", "-q", "-m", "0", "-O", "^has_journal", image, f"{mib}m")
        path, seen = self._mount("-o", "loop", image)
        return Disk(path, seen, Path(f"/sys/dev/block/{_device_number(seen)}").resolve().name)

    def _mount(self, *arguments: Argument) -> tuple[Path, Path]:
        path = self._folder / f"disk-{self._count}"
        self._count += 1
        path.mkdir()
        self._run("mount", *arguments, path)
        return path, self._root / path.relative_to("/")

    def _run(self, *words: Argument) -> None:
        command = [*self._enter, *map(str, words)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            pytest.skip(f"this machine cannot make the disk: {result.stderr.strip()}")


def _device_number(path: Path) -> str:
    number = path.stat().st_dev
    return f"{os.major(number)}:{os.minor(number)}"


@contextmanager
def private_mounts(folder: Path) -> Iterator[Mounts]:
    """The namespace is held by a `cat`, which ends with its input even if the test is killed."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    command = ["unshare", "--mount", "--propagation=private", *user, "sh", "-c", "echo; exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as holder:
        assert holder.stdout and holder.stderr
        if not holder.stdout.readline():
            pytest.skip(f"this machine gives no mount namespace: {holder.stderr.read().strip()}")
        yield Mounts(folder, holder.pid)
