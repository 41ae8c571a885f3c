"""Debian's ZooKeeper on loopback."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from .waiting import wait_until

JAR = Path("/usr/share/java/zookeeper.jar")
MAIN = "org.apache.zookeeper.server.ZooKeeperServerMain"


class ZooKeeper:
    """Its port and data stay the same across restarts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port: int = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"

    @contextmanager
    def serving(self) -> Iterator[Self]:
        try:
            self.start()
            yield self
        finally:
            self.stop()

    def start(self) -> None:
        settings = {
            "clientPortAddress": "127.0.0.1",
            "clientPort": self._port,
            "dataDir": self._folder / "data",
            "admin.enableServer": "false",
            "4lw.commands.whitelist": "srvr,dump",
            "forceSync": "no",
            "preAllocSize": 1024,
            "tickTime": 500,
        }
        path, log = self._folder / "zoo.cfg", self._folder / "server.log"
        path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        command = ["java", "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        with log.open("wb") as out:
            process = subprocess.Popen(
                [*command, "-cp", str(JAR), MAIN, str(path)], stdout=out, stderr=out
            )
        self._process = process

        def is_ready() -> bool:
            assert process.poll() is None, log.read_text()
            with suppress(OSError):
                return "Mode: standalone" in self._ask("srvr")
            return False

        wait_until(is_ready, "ZooKeeper to start")

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def ephemeral_nodes(self) -> list[str]:
        return [word for word in self._ask("dump").split() if word.startswith("/calve/")]

    def _ask(self, command: str) -> str:
        with socket.create_connection(("127.0.0.1", self._port), timeout=2) as connection:
            connection.sendall(command.encode())
            return b"".join(iter(lambda: connection.recv(65536), b"")).decode()
