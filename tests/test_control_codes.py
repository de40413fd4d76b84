import pytest
from rich.text import Text

from nodereg_jax.cli import main
from nodereg_jax.report import terminal
from nodereg_jax.report.control_codes import printable

RAW = "\x1b[31mred\x07\r\x9b\u202e\u2066"
SPELLED = r"\x1b[31mred\x07\r\x9b\u202e\u2066"


def test_text_of_any_language_is_left_alone():
  text = "é 北京 שלום می\u200cشود 👩\u200d🔬 C:\\data\n\t[red]"
  assert printable(text) == text


def test_lines_and_warnings_spell_out_control_codes(capsys):
  terminal.console().print(RAW)
  terminal.console().print(Text("\x1b[2J", style="bold"))
  terminal.print_warnings([RAW])
  assert capsys.readouterr() == (f"{SPELLED}\n\\x1b[2J\n", f"Warning: {SPELLED}\n")


def test_tables_spell_them_out_and_stay_aligned(capsys):
  table = terminal.table(RAW, "n")
  table.add_row(RAW, "1")
  table.add_row("plain", "2")
  terminal.console().print(table)
  header, _, first, second = filter(str.strip, capsys.readouterr().out.splitlines())
  assert SPELLED in header and SPELLED in first
  assert len(first.rstrip()) == len(second.rstrip())


def test_errors_spell_them_out(capsys):
  with pytest.raises(SystemExit):
    main._fail(RAW, 2)
  assert capsys.readouterr().err == f"{SPELLED}\n"
