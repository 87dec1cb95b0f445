"""A scene can be extended exactly as long as its own shot has not changed."""

import shutil
from pathlib import Path

from charge import Shot
from charge.render.blender import shots


def test_a_built_in_shot_depends_only_on_the_modules_that_build_it(tmp_path, monkeypatch):
    watched = {"robot": Shot("robot"), "banner": Shot("banner"), "guest": Shot("banner", set="courtyard")}

    def fingerprints():
        return {name: shot.fingerprint([]) for name, shot in watched.items()}

    def changed_by_editing(module):
        before = fingerprints()
        with (folder / module).open("a") as file:
            file.write("EDITED = True\n")
        return {name for name, now in fingerprints().items() if now != before[name]}

    installed = fingerprints()
    folder = shutil.copytree(Path(shots.__file__).parent, tmp_path / "shots")
    monkeypatch.setattr(shots, "__file__", str(folder / "__init__.py"))
    assert fingerprints() == installed and len(set(installed.values())) == 3
    assert changed_by_editing("new_shot.py") == changed_by_editing("__init__.py") == set()
    assert changed_by_editing("robot_parts.py") == {"robot"}
    assert changed_by_editing("courtyard.py") == {"robot", "guest"}
    assert changed_by_editing("terrain.py") == {"banner", "guest"}  # by way of the ruins
    assert changed_by_editing("shapes.py") == set(watched)


def test_a_shot_may_be_moved_and_renamed_but_its_textures_not_swapped(tmp_path):
    def fingerprint(folder, name, skin, fur):
        (root := tmp_path / folder).mkdir()
        for file, content in ((name, "shot"), ("skin.png", skin), ("fur.png", fur)):
            (root / file).write_text(content)
        return Shot(root / name).fingerprint([str(root / "skin.png"), str(root / "fur.png")])

    original = fingerprint("a", "fox.blend", "pink", "red")
    assert fingerprint("b", "final.blend", "pink", "red") == original
    assert fingerprint("c", "fox.blend", "red", "pink") != original
