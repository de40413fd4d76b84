"""Python processes that find each other over loopback."""

import socket
import subprocess
import sys
from concurrent import futures


def free_address():
  with socket.create_server(("127.0.0.1", 0)) as server:
    return f"127.0.0.1:{server.getsockname()[1]}"


def run_together(*commands):
  """Each command's standard output. All must succeed."""

  def run(command):
    command = [sys.executable, "-m", *command]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)

  # All are read at once: one that filled its pipe would stall the others.
  with futures.ThreadPoolExecutor(len(commands)) as pool:
    ended = list(pool.map(run, commands))
  assert not any(own.returncode for own in ended), [own.stderr for own in ended]
  return [own.stdout for own in ended]
