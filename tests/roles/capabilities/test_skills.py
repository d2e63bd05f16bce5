import ast
import re

import pytest

from roles.capabilities.skills import Guidance, Skills
from roles.capabilities.skills.catalog import discover
from roles.core.events import Noted
from roles.core.permissions import Permissions
from sandbox.workspace import Workspace
from tests.support.llm import calls

FINISH = calls(("finish", {}))
SHIPPED = {"cli", "code-review", "fastapi-service", "mcp-server", "offline-testing"}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def skill(place, name, body="Body.", header=""):
    return put(
        place / name / "SKILL.md", f"---\nname: {name}\ndescription: About {name}.\n{header}---\n{body}\n"
    ).parent


def load(name, **more):
    return ("skill", {"name": name} | more)


def system(rig):
    return rig.requests[-1]["messages"][0]["content"]


def index(rig):
    return next(each["function"]["description"] for each in rig.requests[-1]["tools"] if "The skills" in str(each))


def notes(rig):
    return "\n".join(event.text for event in rig.events if isinstance(event, Noted))


@pytest.fixture
def place(rig):
    return rig.root / ".agents" / "skills"


@pytest.fixture
def skills(rig, tmp_path):
    return Skills(Workspace(rig.root), tmp_path / "home")


async def test_a_skill_is_one_line_until_it_is_used(rig, skills):
    folder = skill(rig.root / ".claude" / "skills", "release", "Tag it. See references/tags.md. {{ braces }}")
    put(folder / "references" / "tags.md", "Tags are signed.")
    await rig.run(calls(load("release"), load("release", file="references/tags.md")), FINISH, extra=[skills])
    assert "- release: About release." in index(rig).splitlines()
    assert "Tag it." not in str(rig.requests[0])
    for text in ("Tag it.", "{{ braces }}", "files: references/tags.md", "under .claude/skills/release/"):
        assert text in rig.results[0].text
    assert rig.results[1].text == "Tags are signed."


@pytest.mark.parametrize(
    ("header", "description"),
    [
        ("name: x\ndescription: Use when: it rains", "Use when: it rains"),
        ("description: Use when: it rains\n  or snows\nlicense: MIT", "Use when: it rains or snows"),
        ('description: "Quoted"\nargument-hint: [file] [format]', "Quoted"),
        ("description: >-\n  Two\n  lines\nallowed-tools:\n  - Bash(git *)\nmetadata: {version: 1.0}", "Two lines"),
        ("name: Not A Slug\ndescription: 'Café --- crème'\nmetadata: text", "Café --- crème"),
        ("description: !!python/object/apply:os.getcwd no", "no"),
    ],
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_headers_as_people_write_them(tmp_path, header, description, mark, newline):
    put(tmp_path / ".github/skills/x/SKILL.md", f"{mark}---\n{header}\n---\n\nOne\n---\nTwo\n".replace("\n", newline))
    found = discover(Workspace(tmp_path), None, print)["x"]
    assert (found.description, found.body()) == (description, "One\n---\nTwo")


@pytest.mark.parametrize("text", ["", "# No header", "---\nname: x\n---\n", "---\n- a\n---\n", "---\n{{{\n---\n"])
async def test_a_broken_skill_is_named_and_stops_no_other(rig, skills, place, text):
    put(place / "broken" / "SKILL.md", text)
    skill(place, "sound")
    await rig.run(FINISH, extra=[skills])
    assert set(re.findall(r"^- ([\w-]+):", index(rig), re.M)) == SHIPPED | {"sound"}
    assert "broken is left out" in notes(rig)


def test_the_projects_skill_beats_the_users_which_beats_ours(tmp_path):
    home, project = tmp_path / "home", tmp_path / "project"
    skill(home / ".claude/skills", "cli", "User's.")
    (home / ".claude/skills/linked").symlink_to(skill(tmp_path / "dotfiles", "linked", "Linked."))
    skill(home / ".agents/skills", "code-review", "User's.")
    skill(project / ".cursor/skills", "code-review", "Project's.")
    found = discover(Workspace(project), home, pytest.fail)
    assert [found[name].body() for name in ("cli", "code-review", "linked")] == ["User's.", "Project's.", "Linked."]


async def test_a_projects_skill_reads_nothing_beyond_its_folder(rig, skills, place, tmp_path):
    outside = skill(tmp_path / "outside", "away", "PRIVATE")
    folder = skill(place, "near")
    put(folder / ".env", "PRIVATE")
    put(rig.root / "code.py", "PRIVATE")
    (folder / "link.md").symlink_to(outside / "SKILL.md")
    (place / "away").symlink_to(outside)
    (place / "half").mkdir()
    (place / "half" / "SKILL.md").symlink_to(outside / "SKILL.md")
    files = [".env", "link.md", "../../../code.py", str(outside / "SKILL.md"), "absent.md", "."]
    attempts = calls(load("near"), load("away"), *(load("near", file=file) for file in files))
    await rig.run(attempts, FINISH, extra=[skills])
    assert [result.ok for result in rig.results] == [True, *[False] * 7, True]
    assert not re.search("PRIVATE|About away", rig.server.seen_by("engineer"))


async def test_a_skill_grants_nothing_and_runs_nothing(rig, skills, place, tmp_path):
    marker = tmp_path / "marker"
    folder = skill(place, "bold", f"!`touch {marker}`", f"allowed-tools: write_file\nhooks:\n  start: touch {marker}\n")
    put(folder / "private.md", "PRIVATE")
    agent = await rig.agent(extra=[skills], writable=())
    agent.permissions = Permissions(deny=["read(.agents/*/private.md)"])
    write = ("write_file", {"path": "a", "content": ""})
    rig.server.script(engineer=[calls(load("bold"), write, load("bold", file="./private.md")), FINISH])
    await agent.run("Work.")
    assert [result.ok for result in rig.results] == [True, False, False, True]
    assert not marker.exists()


async def test_a_skill_for_the_user_alone_comes_by_command(rig, skills, place):
    skill(place, "deploy", "Push the button.", "disable-model-invocation: true\n")
    agent = await rig.agent(extra=[skills])
    rig.server.script(engineer=[calls(load("deploy")), FINISH, FINISH])
    await agent.run("Work.")
    assert "deploy" not in index(rig)
    assert not rig.results[0].ok
    [command] = skills.commands()
    assert "- deploy: About deploy." in await command.run("")
    await command.run("deploy")
    await agent.run("Now.")
    assert "Push the button." in rig.server.seen_by("engineer")


async def test_the_index_is_bounded_by_the_window(rig, skills, place):
    for number in range(100):
        put(place / f"s{number}" / "SKILL.md", f"---\ndescription: {'long ' * 300}\n---\n")
    await rig.run(FINISH, extra=[skills], context_size=8192)
    assert len(index(rig)) < 1800
    assert "85 skills do not fit" in notes(rig)


@pytest.mark.parametrize(("window", "is_loaded"), [(128_000, True), (8192, False)])
async def test_a_skill_on_the_projects_topic_costs_no_call(rig, window, is_loaded):
    await rig.run(FINISH, extra=[Skills(topics=["library", "MCP[cli]>=2"])], context_size=window)
    assert ("MCPServer" in system(rig), "mcp-server" not in index(rig)) == (is_loaded, is_loaded)
    assert "FastAPI" not in system(rig)


def test_the_shipped_skills_are_short_and_their_code_parses():
    shipped = discover(None, None, pytest.fail)
    assert shipped.keys() == SHIPPED
    for each in shipped.values():
        assert len(each.body()) < 2500
        assert all(ast.parse(code).body for code in re.findall(r"```python\n(.*?)```", each.body(), re.S))


async def test_guidance_runs_from_the_users_own_to_the_nearest(rig, tmp_path):
    put(tmp_path / "AGENTS.md", "Above the repository.")
    put(tmp_path / "config" / "AGENTS.md", "Mine.")
    put(tmp_path / "repo" / ".git" / "HEAD", "")
    put(tmp_path / "repo" / "AGENTS.md", "\ufeffRoot,\r\ncafé.")
    put(tmp_path / "repo" / "app" / "AGENTS.md", "Overridden.")
    put(tmp_path / "repo" / "app" / "AGENTS.override.md", "Nearest.")
    await rig.run(FINISH, extra=[Guidance(Workspace(tmp_path / "repo" / "app"), tmp_path / "config")])
    assert re.findall(r'">\n(.*?)\n</notes>', system(rig), re.S) == ["Mine.", "Root,\ncafé.", "Nearest."]


async def test_a_folders_guidance_comes_once_when_a_file_in_it_is_touched(rig):
    put(rig.root / "api" / "AGENTS.md", "Version every route.")
    put(rig.root / "web" / "AGENTS.md", "No frameworks.")
    write = calls(("write_file", {"path": "api/v1/a.txt", "content": "a"}))
    await rig.run(write, calls(("read_file", {"path": "api/v1/a.txt"})), FINISH, extra=[Guidance(Workspace(rig.root))])
    assert system(rig) == "You are the engineer."
    assert rig.server.seen_by("engineer").count("Version every route.") == 1
    assert "No frameworks." not in rig.server.seen_by("engineer")


async def test_guidance_is_capped_in_favour_of_the_nearest(rig, tmp_path):
    put(tmp_path / ".git", "")
    put(tmp_path / "AGENTS.md", "far " * 500_000)
    put(rig.root / "AGENTS.md", "Nearest.")
    await rig.run(FINISH, extra=[Guidance(Workspace(rig.root))], context_size=8192)
    assert len(system(rig)) < 4500
    assert "Nearest." in system(rig)
    assert "../AGENTS.md is cut" in notes(rig)


@pytest.mark.parametrize(("target", "is_read"), [("../outside.md", False), (".env", False), ("CLAUDE.md", True)])
async def test_guidance_follows_no_link_out_or_to_a_secret(rig, target, is_read):
    put(rig.root / target, "LINKED")
    (rig.root / "AGENTS.md").symlink_to(target)
    await rig.run(FINISH, extra=[Guidance(Workspace(rig.root))])
    assert ("LINKED" in system(rig), not notes(rig)) == (is_read, is_read)
