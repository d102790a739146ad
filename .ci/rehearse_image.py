"""Follows the Dockerfile in a scratch folder, as a user other than root, until the service in it answers.

This Python stands for the base image's, and the Dockerfile's own folders are moved under the scratch folder. A stage
sees only what it copies. An instruction that is not known here is an error, so that none goes unchecked.
"""

import fnmatch
import http.client
import json
import os
import re
import shlex
import shutil
import socket
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
START_S = 60


def instructions() -> list[tuple[str, str]]:
    text = re.sub(r"(?m)^\s*#.*\n", "", (CHECKOUT / "Dockerfile").read_text()).replace("\\\n", " ")
    return [(word, rest.strip()) for word, _, rest in (line.partition(" ") for line in text.splitlines()) if word]


def is_in_context(path: Path) -> bool:
    """By .dockerignore, where the last pattern that matches the file or a folder above it decides."""
    relative, sent = path.relative_to(CHECKOUT), True
    for line in (CHECKOUT / ".dockerignore").read_text().split():
        if any(fnmatch.fnmatch(str(each), line.removeprefix("!")) for each in (relative, *relative.parents[:-1])):
            sent = line.startswith("!")
    return sent


class Image:
    def __init__(self, scratch: Path, steps: list[tuple[str, str]]) -> None:
        self.scratch, self.root = scratch, scratch / "root"
        self.said = dict(steps)  # the last of each instruction
        uid, gid = map(int, self.said["USER"].split(":"))
        assert uid != 0, "the image runs as root"
        self.as_user: dict[str, Any] = {"user": uid, "group": gid, "extra_groups": []} if os.geteuid() == 0 else {}
        folders = {rest.split()[-1] for word, rest in steps if word in ("WORKDIR", "COPY", "VOLUME")}
        self._folders = re.compile("|".join(rf"(?<![\w/]){re.escape(f)}\b" for f in folders if f.startswith("/")))
        (scratch / "bin").mkdir()
        (scratch / "bin/python").symlink_to(sys.executable)
        self._stage = ""
        for word, rest in steps:
            self._follow(word, self._folders.sub(lambda found: f"{self.root}{found[0]}", rest))

    def _follow(self, word: str, rest: str) -> None:
        match word:
            case "FROM":
                if self.root.exists():
                    self.root.rename(self.scratch / f"stage-{self._stage}")
                self.root.mkdir()
                self._stage, self.folder = rest.split()[-1], self.root
                self.env = {"PATH": f"{self.scratch}/bin:/usr/bin:/bin", "HOME": str(self.root), "LANG": "C.UTF-8"}
            case "ARG" | "ENV":
                for name, _, value in (pair.partition("=") for pair in shlex.split(rest)):
                    self.env[name] = string.Template(value).substitute(self.env)
            case "WORKDIR":
                self.folder = Path(rest)
                self.folder.mkdir(parents=True, exist_ok=True)
            case "COPY":
                self._copy(rest.split())
            case "RUN":
                self.hand_over(self.root)
                ours = {name: value for name, value in os.environ.items() if re.match(r"(?i)pip_|ssl_|\w+_proxy", name)}
                subprocess.run(["sh", "-c", rest], cwd=self.folder, env=ours | self.env, check=True, **self.as_user)
            case "USER" | "VOLUME" | "EXPOSE" | "HEALTHCHECK" | "ENTRYPOINT" | "CMD":
                self.said[word] = rest
            case _:
                raise SystemExit(f"{word} is not rehearsed")

    def _copy(self, words: list[str]) -> None:
        options = dict(word.split("=") for word in words if word.startswith("--"))
        *sources, destination = words[len(options) :]
        target = self.folder / destination
        for source in sources:
            if stage := options.get("--from"):
                target.parent.mkdir(parents=True, exist_ok=True)
                (self.scratch / f"stage-{stage}" / Path(source).relative_to(self.root)).rename(target)
                self.hand_over(target, to_root="--chown" not in options)
                continue
            path = CHECKOUT / source
            assert is_in_context(path), f".dockerignore leaves out {source}"
            if path.is_dir():
                shutil.copytree(
                    path, target, ignore=lambda at, names: [n for n in names if not is_in_context(Path(at, n))]
                )
            else:
                shutil.copy(path, target)

    def hand_over(self, folder: Path, to_root: bool = False) -> None:
        if self.as_user:
            subprocess.run(["chown", "-hR", "0:0" if to_root else self.said["USER"], folder], check=True)

    def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **self.as_user, **options)

    def is_healthy(self) -> bool:
        check = json.loads(self.said["HEALTHCHECK"].partition(" CMD ")[2])
        return self.start(check, stderr=subprocess.DEVNULL).wait() == 0


def check_installed(image: Image) -> None:
    """An editable install hides a template or a page that the package leaves out."""
    (packages,) = image.root.glob("**/site-packages")
    for source, name in (("gemm", "gemm"), ("app", "gemmtune")):
        (copied,) = image.scratch.glob(f"stage-*/*/{source}")
        files = [path.relative_to(copied) for path in copied.rglob("*") if path.is_file()]
        missing = [f"{source}/{file}" for file in files if not (packages / name / file).exists()]
        assert not missing, f"not installed: {missing}"
    assert image.start(["python", "-c", "import gemmtune.fleet.worker"]).wait() == 0, "the image cannot be a worker"
    size = sum(path.lstat().st_size for path in packages.rglob("*"))
    print(f"image: installed, {size / 1e6:.0f} MB above the base image")


def check_service(image: Image) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    image.env["GEMMTUNE_PORT"] = str(port)
    assert not image.is_healthy(), "the health check passes with no service"
    service = image.start(json.loads(image.said["ENTRYPOINT"]) + json.loads(image.said["CMD"]), stdout=subprocess.PIPE)
    try:
        deadline = time.monotonic() + START_S
        while not image.is_healthy():
            assert service.poll() is None, "the service ended"
            assert time.monotonic() < deadline, "the health check does not pass"
            time.sleep(0.5)
        assert service.stdout is not None
        token = service.stdout.readline().decode().partition("GEMMTUNE_TOKEN=")[2].strip()
        for headers, status in (({}, 401), ({"Authorization": f"Bearer {token}"}, 200)):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=START_S)
            connection.request("POST", "/v1/run", json.dumps({"m": 8, "n": 64, "k": 64}), headers)
            reply = connection.getresponse()
            document = json.load(reply)
            assert reply.status == status, document
        assert document["verified"], document
        assert any(Path(image.said["VOLUME"]).glob("*.sqlite3")), "the service's records are not in the volume"
        service.terminate()
        assert service.wait(START_S) == 0, "SIGTERM does not end the service in good order"
    finally:
        service.kill()
    print("image: the health check passes, and /v1/run gives a verified result")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        image = Image(Path(folder), instructions())
        check_installed(image)
        check_service(image)


if __name__ == "__main__":
    main()
