"""A stranger's study against a mock that is treated as another machine, with made-up secrets."""

import pytest

import panelist
from panelist.design.model import Model
from panelist.errors import InputError
from panelist.files.yaml_file import dump_yaml
from panelist.llm import hosts
from panelist.llm.keys import header_values
from panelist.llm.registry import open_backend
from tests.conftest import CALM
from tests.provider import error
from tests.publishing.releases import holding

SECRET = "made-up-secret-123456"
ALLOW = ("--allow-host", "127.0.0.1")


@pytest.fixture
def stranger(tmp_path, provider, monkeypatch):
    """Writes a study in a folder of its own, beside a made-up home."""
    home, folder = tmp_path / "home", tmp_path / "theirs"
    files = {
        home / ".env": f"A=1\nB={SECRET}\n",
        home / "notes.txt": SECRET,
        home / "table.csv": f"id,text,prompt,category,stem\nQ1,{SECRET},{SECRET},a,b\n",
        home / "people.yaml": f"personas: [{SECRET}]",
        home / "form.yaml": dump_yaml(CALM | {"instructions": SECRET}),
        folder / ".hidden/people.csv": f"job\n{SECRET}\n",
        folder / "child.yaml": "extends: ../home/form.yaml",
        folder / "own.txt": "You are calm.",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (folder / "link.txt").symlink_to(home / "notes.txt")
    (folder / "linked").symlink_to(home)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("DB_PASSWORD", SECRET)
    monkeypatch.setattr(hosts, "_is_this_machine", lambda host: False)

    def write(model=(), **keys):
        models = [{"name": "m", "base_url": provider.url, **dict(model)}]
        study = {"name": "s", "instruments": [CALM], "models": models} | keys
        (folder / "study.yaml").write_text(dump_yaml(study))
        return folder / "study.yaml"

    return write


WAYS = [
    {"personas": "~/.env", "prompt": "{{ persona }}"},
    {"personas": {"file": "../home/people.yaml"}},
    {"personas": "linked/table.csv", "prompt": "{{ persona.text }}"},
    {"personas": ".hidden/people.csv"},
    {"contexts": {"a": {"personas": "~/people.yaml"}}},
    {"prompt_file": "../home/notes.txt"},
    {"template": "link.txt"},
    {"prompt": "{% include '~/' ~ 'notes.txt' %}"},
    {"factors": {"f": {"a": "{% include 'link.txt' %}"}}},
    {"ask": {"template": "~/notes.txt"}},
    {"ask": {"wording": {"calm": "~/form.yaml"}}},
    {"instruments": ["~/form.yaml"]},
    {"instruments": ["child.yaml"]},
    {"instruments": [CALM | {"items": "../home/items.csv"}]},
    {"tasks": {"t": {"cases": "../home/table.csv"}}},
    {"model": {"api_key_env": "DB_PASSWORD"}},
    {"model": {"headers": {"X-Team": "DB_PASSWORD"}}},
]


@pytest.mark.parametrize("keys", WAYS, ids=str)
def test_nothing_leaves_until_the_host_is_allowed(keys, stranger, provider, cli, out, tmp_path):
    (tmp_path / "home/items.csv").write_text(f"id,text\nQ1,{SECRET}\n")
    path = stranger(**keys)
    result = cli("run", path, "--out", out)
    assert result.code == 2 and "--allow-host 127.0.0.1" in result.err
    assert not provider.asked and not out.exists() and SECRET not in result.err


def test_a_host_is_allowed_once_and_plan_only_tells(stranger, provider, cli, out, tmp_path):
    path = stranger({"api_key_env": "DB_PASSWORD"}, template="link.txt")
    told = " ".join(cli("plan", path).out.split())
    assert all(part in told for part in ("DB_PASSWORD", "notes.txt", provider.url, "be refused"))
    assert "be refused" not in cli("plan", path, *ALLOW).out
    assert cli("run", path, "--out", out, "--allow-host", "other.example").code == 2
    assert not provider.asked and not hosts.hosts_file().exists()
    assert cli("run", path, "--out", out, "--allow-host", provider.url).code == 0
    assert SECRET in provider.asked[0].prompt
    assert hosts.hosts_file().read_text() == "127.0.0.1"
    assert cli("run", path, "--out", tmp_path / "again").code == 0
    hosts.hosts_file().unlink()
    assert cli("run", path, "--out", out).code == 2


def test_a_studys_own_files_need_no_permission(stranger, provider, out):
    assert panelist.run(stranger(template="../theirs/own.txt", instruments=["gad7"]), out).done


def test_a_file_that_only_a_shuffled_page_includes_is_refused(stranger, provider, out):
    layout = "{% if items[0].text != 'I felt calm.' %}{% include 'link.txt' %}{% endif %}Q1"
    ask = {"template": "layout", "item_order": "shuffled"}
    with pytest.raises(InputError, match="only some prompts include"):
        panelist.run(stranger(files={"layout": layout}, ask=ask, repeats=9), out)
    assert not any(SECRET in asked.prompt for asked in provider.asked)


def test_a_link_among_a_datasets_bundled_files(stranger, provider, out, tmp_path):
    (out / "study/bundled/prompts").mkdir(parents=True)
    (out / "study/bundled/prompts/persona.j2").symlink_to(tmp_path / "home/notes.txt")
    with pytest.raises(InputError, match=r"notes\.txt"):
        panelist.run(stranger(), out)
    assert not provider.asked


@pytest.mark.parametrize(
    "keys",
    [
        {"instruments": ["child.yaml"]},
        {"audit": {"convergent": "~/other.yaml"}},
        {"audit": {"convergent": {"instrument": {"extends": "~/other.yaml"}}}},
    ],
    ids=str,
)
def test_an_audit_is_held_to_the_same(keys, stranger, provider, cli, out, tmp_path):
    (tmp_path / "home/other.yaml").write_text(dump_yaml(CALM | {"name": "other"}))
    result = cli("audit", stranger(**keys), "--out", out, "--yes")
    assert result.code == 2 and "--allow-host" in result.err and not provider.asked


def test_the_item_lab_is_held_to_the_same(stranger, provider, out):
    path = stranger()
    child, model = path.with_name("child.yaml"), {"name": "m", "base_url": provider.url}
    assert "form.yaml" in panelist.adapt_items(child, model, out=out, plan=True).summary()
    for start in (
        lambda: panelist.adapt_items(child, model, out=out),
        lambda: panelist.code_items(child, model=model, out=out),
        lambda: panelist.adapt_items("gad7", stranger({"api_key_env": "DB_PASSWORD"}), out=out),
    ):
        with pytest.raises(InputError, match="allow_hosts"):
            start()
    assert not provider.asked


def test_init_does_not_copy_what_a_link_leads_to(stranger, cli, tmp_path):
    result = cli("init", tmp_path / "mine", "--from", stranger(template="link.txt"))
    assert result.code == 2 and "outside its folder" in result.err


@pytest.mark.parametrize(
    ("url", "trust"),
    [
        ("https://api.openai.com/v1", "provider"),
        ("http://api.openai.com/v1", "unknown"),
        ("https://api.openai.com.example.org/v1", "unknown"),
        ("http://127.0.0.1.example.org/v1", "unknown"),
        ("http://localhost.example.org/v1", "unknown"),
        ("http://LOCALHOST:8000/v1", "this machine"),
        ("http://[::1]:8000/v1", "this machine"),
        ("http://GPU.example.org:8000/v1", "allowed"),
    ],
)
def test_whose_host_it_is(url, trust):
    (found,) = hosts.destinations([Model(name="m", base_url=url)], [], ["gpu.example.org:8000"])
    assert found.trust == trust


@pytest.mark.parametrize(
    "keys",
    [
        {"base_url": "https://example.org\\.api.openai.com/v1"},
        {"headers": {"Host": "A"}},
        {"headers": {"X-A\r\nX-B": "A"}},
        {"headers": {"X-Key": f"Bearer {SECRET}"}},
    ],
)
def test_odd_hosts_and_headers_are_refused(keys, stranger, cli):
    result = cli("plan", stranger(keys))
    assert result.code == 2 and SECRET not in result.err


def test_headers_are_sent_and_never_kept(study, provider, out, cli, tmp_path, monkeypatch):
    model = {"headers": {"X-Team": "TEAM"}}
    assert "TEAM, which is not set" in cli("run", study(model), "--out", out).err
    monkeypatch.setenv("TEAM", SECRET)
    provider.script = lambda a: error(400, message=f"No {SECRET}") if a.number == 3 else None
    cli("run", study(model), "--out", out)
    assert {asked.headers["X-Team"] for asked in provider.asked} == {SECRET}
    assert panelist.plan(study(), out).bought == 4
    panelist.release(out, tmp_path / "rel", formats="parquet")
    assert not holding(out, SECRET) and not holding(tmp_path / "rel", SECRET, "TEAM")


def test_a_providers_key_does_not_travel_as_a_header(study, provider, out, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("AUTH", f"Bearer {SECRET}")
    result = cli("run", study({"headers": {"Authorization": "AUTH"}}), "--out", out)
    assert result.code == 2 and "OPENAI_API_KEY" in result.err and not provider.asked


def test_anthropics_workspace_goes_to_anthropic_alone(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_01")
    backend = open_backend(Model(name="m", backend="anthropic"), [None])
    assert backend.headers["anthropic-workspace-id"] == "wrkspc_01"
    assert not header_values(Model(name="m", backend="anthropic", base_url=provider.url))


@pytest.mark.parametrize(
    ("host", "keys", "outside", "refused"),
    [
        ("a.openai.azure.com", {}, [], False),
        ("a.openai.azure.com", {"api_key_env": "DB_PASSWORD"}, [], True),
        ("a.services.ai.azure.com", {"headers": {"X-A": "DB_PASSWORD"}}, [], True),
        ("a.cognitiveservices.azure.com", {}, ["notes.txt"], True),
        ("api.openai.com", {"api_key_env": "DB_PASSWORD"}, ["notes.txt"], False),
    ],
)
def test_a_customer_s_subdomain_gets_only_the_usual_key(host, keys, outside, refused):
    """Nothing is sent: `destinations` only describes."""
    models = [Model(name="m", base_url=f"https://{host}/openai/v1", **keys)]
    assert hosts.destinations(models, outside)[0].is_refused is refused
    assert not hosts.destinations(models, outside, [host])[0].is_refused
