"""Let bash read a block of commands, while this process carries them out.

Quotes, wildcards, ``&&`` and redirections then work as they do for a reader, and compiled code is shared.
"""

import contextlib
import io
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

# With no program to be found, bash hands over every command: its folder, its words and an empty line.
_PRELUDE = r"""
set -euo pipefail
exec 3>&1 4<&0 1>/dev/null 0</dev/null
PATH=/nonexistent
command_not_found_handle() {
    { printf '%s\0' "$PWD" "$@"; echo; } >&3
    IFS= read -r -d '' output <&4
    printf %s "$output"
}
"""


def run(script: str, carry_out: Callable[[list[str]], None]) -> None:
    """Call `carry_out` with the words of each command. What it prints is that command's output."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [shutil.which("bash") or "bash", "-c", _PRELUDE + script]
    with subprocess.Popen(command, encoding="utf-8", **pipes) as bash:
        try:
            for line in bash.stdout:
                folder, *words, _ = line.split("\0")
                with contextlib.chdir(Path(folder)), contextlib.redirect_stdout(io.StringIO()) as output:
                    carry_out(words)
                bash.stdin.write(f"{output.getvalue()}\0")
                bash.stdin.flush()
        except BaseException:
            bash.kill()
            raise
        if bash.wait():
            raise RuntimeError(f"bash refused the block: {bash.stderr.read()}")
