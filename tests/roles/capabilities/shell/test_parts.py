import json
import random

import pytest

from roles.capabilities.shell.parts import parts


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("  ls -l  'a b' \"c\"  # note\n", ["ls -l 'a b' c"]),
        ("ls \\\n  -l", ["ls -l"]),
        ("t\\ouch é", ["touch é"]),
        ("ls *.py ~ $HOME ${A:-b} $((1 + 2))", ["ls *.py ~ $HOME ${A:-b} $((1 + 2))"]),
        ("echo '$(rm a)'", ["echo '$(rm a)'"]),
        ("python -c 'import a\nprint(1)' 2>&1 | tail -3", ["python -c 'import a\nprint(1)'", "tail -3"]),
        ('python -c "import a\nprint(1)"', ["python -c 'import a\nprint(1)'"]),
        ("ls >a 2>>b &>c >|d >&e <f 2>&-", ["ls", "> a", "> b", "> c", "> d", "> e"]),
        ("> a", ["> a"]),
        ("A=1 ls; export B=2", ["ls", "A=1", "export B=2", "B=2"]),
        ("if [ -f a ]; then ! cat a; fi", ["[ -f a ]", "cat a"]),
        ("for f in a b; do wc $f; done", ["wc $f"]),
        ("f() { rm a; }; f", ["rm a", "f"]),
        ("cat > a <<'EOF'\n$(rm a) `b`\nEOF\nls", ["cat", "> a", "ls"]),
        ("cat <<EOF | wc\nHello $USER\nEOF", ["cat", "wc"]),
        ("nice -n 5 nohup rm a", ["nice -n 5 nohup rm a", "nohup rm a", "rm a"]),
        ("ls | xargs -I{} rm {}", ["ls", "xargs -I{} rm {}", "rm {}"]),
        ("find . -exec rm {} \\; -print", ["find . -exec rm {} ; -print", "rm {}"]),
        ("bash -ec 'ls > a'", ["bash -ec 'ls > a'", "ls", "> a"]),
        ("sh build.sh", ["sh build.sh"]),
        ("command -v rm; env", ["command -v rm", "env"]),
    ],
)
def test_a_line_is_taken_apart(command, expected):
    assert parts(command) == expected


@pytest.mark.parametrize(
    "command",
    [
        "ls &&",
        "$(echo touch) a",
        "/bin/tou?h a",
        "eval touch a",
        ". ./script",
        "alias ls=touch\nls a",
        "echo touch a | sh",
        "echo touch a | sh /dev/stdin",
        'sh -c "$X"',
        "env -S 'touch a'",
        "env A=$B touch a",
        "timeout --foreground 1 touch a",
        "echo touch a | xargs env",
        "echo touch | xargs -I% % a",
        "find /bin -name touch -exec {} a ';'",
        "time ! touch a",
        # The parser and a shell read each of these differently.
        "to\\\nuch a",
        "ls\n\\touch a",
        "ls\n\\\ntouch a",
        "ls \\ # ; touch a",
        "ls ${x:-`touch a`}",
        "ls \"${x:-'$(touch a)'}\"",
        "ls `ls \\`touch a\\``",
        "ls `ls` `touch a`",
        "cat <<EOF\n`touch a`\nEOF",
        "cat <<EOF\n  $(touch a)\nEOF",
        "ls &> b touch a",
        "ls $'\\' ; touch a ; ls \\''",
        "ls <$\ntouch",
        "A=$ touch a",
        "'t'\\ouch a",
        "ls <<${x:-<< a \n$(touch a)",
        "((touch))",
        "[ a || touch ]",
    ],
)
def test_a_line_that_may_hide_a_program_is_not_judged(command):
    assert parts(command) is None


PIECES = [
    *["mark", " mark ", "echo ", "cat ", "a", "env ", "sh -c ", "x=", " ", " ", "\t", "EOF", "\nEOF\n", "$(mark)"],
    *["`mark`", "; mark", "\nmark\n", "$(", "${x:-", "$((", "<<EOF\n", "<<'EOF'\n", "<<", "&&", "\\\n", "[ ", " ]"],
    *"\n\\'\"`#;|&(){}<>$!-",
]
RUN_ALL = """
import json, os, shutil, subprocess, sys
os.chmod("/tmp/mark", 0o755)
for line in json.load(sys.stdin):
    for sh in filter(shutil.which, ("sh", "bash")):
        subprocess.run([sh, "-c", line], stdin=subprocess.DEVNULL, capture_output=True)
        if os.path.exists("/tmp/hit"):
            os.remove("/tmp/hit")
            print(sh, repr(line))
"""


async def test_no_real_shell_runs_a_program_that_the_parts_leave_out(box):
    rng = random.Random(0)
    lines = {rng.choice(["", "echo "]) + "".join(rng.choices(PIECES, k=rng.randint(2, 8))) for _ in range(12_000)}
    judged = {line: found for line in sorted(lines) if "mark" in line and (found := parts(line)) is not None}
    cleared = [line for line, found in judged.items() if all(part.split(" ")[0] != "mark" for part in found)]
    await box.write({"mark": b"#!/bin/sh\n: > /tmp/hit\n"}, root="/tmp")
    env = {"PATH": "/tmp:/usr/local/bin:/usr/bin:/bin"}
    result = await box.exec(["python", "-c", RUN_ALL], stdin=json.dumps(["mark", *cleared]).encode(), env=env)
    assert len(cleared) > 200
    assert set(result.stdout.splitlines()) == {"sh 'mark'", "bash 'mark'"}
