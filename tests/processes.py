"""Python processes that find each other over loopback."""

import socket
import subprocess
import sys


def free_address():
  with socket.create_server(("127.0.0.1", 0)) as server:
    return f"127.0.0.1:{server.getsockname()[1]}"


def run_together(*commands):
  """Each command's standard output. All must succeed."""
  pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
  processes = [subprocess.Popen([sys.executable, "-m", *command], **pipes) for command in commands]
  try:
    outputs = [process.communicate(timeout=240) for process in processes]
  finally:
    for process in processes:
      process.kill()
  assert [p.returncode for p in processes] == [0] * len(processes), [err for _, err in outputs]
  return [out for out, _ in outputs]
