"""Defaults from .perfconfig and from taken's own file."""
import pytest
from listings import assemble, objdump, sampled


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configured")
    binary = assemble(folder, "x86", "f: mov %rsi, %rdi")
    return sampled(folder / "perf.data", binary, list(objdump("x86", binary)))


def style_of(result):
    return "att" if "%rsi,%rdi" in result.stdout else "intel" if "rdi,rsi" in result.stdout else None


@pytest.mark.parametrize("text", [
    "[annotate]\ndisassembler_style = intel\n",
    "[tui]\n\tannotate = off\n[annotate]\n\thide_src_code\n\tdisassembler_style=intel # as in the manual",
    '\ufeff[Annotate]\r\n; comment\r\n  Disassembler_Style = "intel"\r\n',
    "[annotate]\rdisassembler_style = att\rdisassembler_style = intel\r",
    "[annotate] disassembler_style = intel\n",
    "[annotate]\ndisassembler_style = addr64,intel\n",
    "[buildid]\ndir = " + "x" * 10000 + "\n[annotate]\ndisassembler_style = intel\n",
], ids=["plain", "indented", "windows", "last-wins", "one-line", "objdump-list", "long-line"])
def test_perfconfig_is_honoured_and_a_flag_overrides_it(taken, data, tmp_path, text):
    (tmp_path / ".perfconfig").write_bytes(text.encode())
    result = taken("annotate", data)
    assert (style_of(result), result.stderr) == ("intel", "")
    assert style_of(taken("annotate", data, "-M", "att")) == "att"


@pytest.mark.parametrize("content, said", [
    (b"[annotate]\n\ndisassembler_style = no-aliases\n", ".perfconfig:3: taken has no use for this value"),
    (b"\n[annotate\ndisassembler_style = intel\n", ".perfconfig:2: expected [SECTION]"),
    ("[annotate]\ndisassembler_style = intel\n".encode("utf-16"), "save it as UTF-8"),
])
def test_what_cannot_be_used_is_said(taken, data, tmp_path, content, said):
    (tmp_path / ".perfconfig").write_bytes(content)
    result = taken("annotate", data)
    assert style_of(result) == "att" and said in result.stderr


def test_own_configuration_comes_after_perfs(taken, data, tmp_path, monkeypatch):
    (tmp_path / "other").write_text("[annotate]\ndisassembler_style = intel\n")
    monkeypatch.setenv("PERF_CONFIG", str(tmp_path / "other"))
    assert style_of(taken("annotate", data)) == "intel"
    own = tmp_path / ".config/taken/config"
    own.parent.mkdir(parents=True)
    own.write_text("[all]\ndisassembler-style = att\n[annotate]\nasm-raw\ncolours = 3\n")
    result = taken("annotate", data)
    assert style_of(result) == "att" and "48 89 f7" in result.stdout
    assert "config:5: this command has no such option" in result.stderr
    own.write_text("[annotate]\nlimit = many\n")
    assert "config:2: limit takes" in taken("annotate", data, status=2).stderr
