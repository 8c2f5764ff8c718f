import sys

from panelist.progress import Display, tell


def test_a_terminal_gets_one_line_that_is_redrawn(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Display() as display:
        display.show("1 of 4", 1, 4)
        display.show("2 of 4", 2, 4)
    said = capsys.readouterr().err
    assert f"\r{'█' * 10}{'░' * 10} 2 of 4" in said and "\n" not in said


def test_a_log_gets_whole_lines_now_and_then(capsys):
    import ipykernel  # noqa: F401  Importing it does not make a log a notebook.

    with Display(delay=0, gap=60) as display:
        display.show("first", 1, 4)
        display.show("too soon", 2, 4)
    tell("Loading\x1b[2J")
    assert capsys.readouterr().err == "first\nLoading[2J\n"
