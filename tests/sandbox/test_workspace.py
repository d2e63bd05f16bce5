import pytest

from sandbox.workspace import Workspace, WorkspaceError, is_secret

SECRET = """.env a/.ENV.local prod.env .envrc .ssh/config id_ecdsa id_rsa_work tls/server.key cert.pem a.p12 .pgpass
credentials.json .streamlit/secrets.toml my-service-account.json .docker/config.json terraform.tfstate .bash_history"""
PLAIN = """.env.example example.env env.py secrets.py credentials/store.py keys.py monkey id_rsa.pub cacert.pem
.docker/Dockerfile environment.yml .github/ci.yml .gitignore"""


def test_secret_files_are_told_from_code_about_secrets():
    assert [path for path in (*SECRET.split(), *PLAIN.split()) if is_secret(path)] == SECRET.split()


@pytest.mark.parametrize("path", [".git", ".git/hooks/pre-commit", "sub/.GIT/config", "hooks/x", "data/Trivet/a", "rc"])
def test_version_control_and_hidden_paths_are_out_of_reach(tmp_path, path):
    root = tmp_path / "home"
    (root / "data/trivet").mkdir(parents=True)
    (root / "data/trivet/log").touch()
    (root / "hooks").symlink_to(".git/hooks")
    (tmp_path / "config.toml").symlink_to(root / "rc")
    workspace = Workspace(root, hidden=[root / "data/trivet", tmp_path / "config.toml"])
    with pytest.raises(WorkspaceError, match="off limits"):
        workspace.write(path, b"")
    workspace.write("data/trivets", b"")
    assert list(workspace.paths()) == ["data/trivets"]


def test_a_workspace_below_a_hidden_folder_is_usable(tmp_path):
    assert Workspace(tmp_path / "run", hidden=[tmp_path]).locate("a") == "a"


def test_deleting_a_link_spares_its_target_and_writing_to_one_spares_the_link(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.write("real", b"1", 0o750)
    (tmp_path / "link").symlink_to("real")
    workspace.write("link", b"2")
    workspace.delete("link")
    assert workspace.snapshot() == {"real": b"2"}
    assert workspace.version("real").mode == 0o750


def test_keys_among_the_tests_are_fixtures_only_on_request(tmp_path):
    (tmp_path / "tests").mkdir()
    for path in ("server.pem", "tests/server.pem"):
        (tmp_path / path).touch()
    assert list(Workspace(tmp_path).paths()) == []
    assert list(Workspace(tmp_path, with_fixtures=True).paths()) == ["tests/server.pem"]
