"""model_rules.mk under GNU Make. A recorder stands for nntool here; test_package.py runs the real one."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.frontend.support import ROOT

RECORDER = """\
import json, os, sys, time
words = sys.argv[1:]
with open("calls", "a") as calls:
    print(json.dumps({"words": words, "note": os.environ.get("NOTE")}), file=calls)
if words[0] == "-s":
    script = open(words[1]).read()
    if "save_state" in script:
        open(os.path.splitext(words[2])[0] + ".json", "w").write(open(words[2]).read())
    sys.exit("mistake" in script)
time.sleep(float(os.environ.get("DELAY", 0)))
stem = os.path.splitext(words[1])[0]
for end in ("Kernels.c", "Kernels.h", "Info.h", "_L3_Flash_Const.dat"):
    open(stem + end, "w").write(open(words[1]).read())
"""

DECLARATIONS = """\
MODEL_PREFIX = net
MODEL_BUILD = B_$(MODEL_PREFIX)
TRAINED_MODEL = one.tflite
NNTOOL_SCRIPT = script
NNTOOL = nntool
MODEL_L1_MEMORY = $(shell expr 60000 - 11264)
all:: model
"""
INCLUDE = f"include {ROOT / 'nntool' / 'model_rules.mk'}\n"


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("recorder", f"#!{sys.executable} -IS\n{RECORDER}").chmod(0o755)
        self.write("one.tflite", "one")
        self.write("two.tflite", "two")
        self.write("script", "set note $(NOTE)\r\nsave_state\r\n")
        self.makefile()

    def write(self, name, text):
        time.sleep(0.01)  # a tick of the file system's clock
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return self.folder / name

    def read(self, name):
        return (self.folder / name).read_text()

    def makefile(self, before="", after=""):
        self.write("Makefile", f"{DECLARATIONS}{before}\n{INCLUDE}{after}\n")

    def attempt(self, *words, **environment):
        self.write("calls", "")
        variables = {"PATH": os.environ["PATH"], "NNTOOL_LAUNCHER": "./recorder", **environment}
        return subprocess.run(["make", *words], cwd=self.folder, env=variables, capture_output=True, text=True)

    def make(self, *words, **environment):
        done = self.attempt(*words, **environment)
        assert (done.returncode, done.stderr) == (0, "")
        return [json.loads(line) for line in self.read("calls").splitlines()]

    def steps(self, *words):
        return [call["words"][0] for call in self.make(*words)]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_variables_become_the_two_calls(project):
    project.makefile("NNTOOL_EXTRA_FLAGS = -q\nMODEL_GENFLAGS_EXTRA = -d", "MODEL_GEN_EXTRA_FLAGS = -f $(MODEL_BUILD)")
    assert [" ".join(call["words"]) for call in project.make("MODEL_L3_MEMORY=8")] == [
        "-s script B_net/net.tflite -q",
        "-g B_net/net.json -M B_net -m netModel.c -T B_net/tensors -H netInfo.h -d --L1 48736 --L3 8 "
        "-o B_net -c B_net -f B_net",
    ]


@pytest.mark.parametrize("name", ["TRAINED_TFLITE_MODEL", "MODEL_TFLITE", "MODEL_PATH"])
def test_the_other_names_for_the_model(project, name):
    project.makefile(f"TRAINED_MODEL =\n{name} = two.tflite")
    project.make()
    assert project.read("B_net/netKernels.c") == "two"


def test_only_what_a_change_affects_is_made_again(project):
    project.makefile("IMAGES = images")
    project.write("images/1.pgm", "")
    assert project.steps() == ["-s", "-g"]
    assert project.steps() == []
    for name, text in (("script", "$(NOTE)\nsave_state"), ("one.tflite", "retrained"), ("images/2.pgm", "")):
        project.write(name, text)
        assert project.steps() == ["-s", "-g"]
    (project.folder / "B_net/netKernels.h").unlink()
    assert project.steps() == ["-g"]
    words = []
    for word, steps in (
        ("UNRELATED=1", []),
        ("MODEL_L2_MEMORY=1000", ["-g"]),
        ("MODEL_GEN_EXTRA_FLAGS=--L1 9", ["-g"]),
        ("NOTE=new", ["-s", "-g"]),
        ("NNTOOL_EXTRA_FLAGS=-q", ["-s", "-g"]),
        ("TRAINED_MODEL=two.tflite", ["-s", "-g"]),  # which is older than its copy
    ):
        words.append(word)
        assert (project.steps(*words), project.steps(*words)) == (steps, [])
    assert project.read("B_net/netKernels.c") == "two"


def test_values_stay_text(project):
    text = """a  'b' "c" `touch ran`; $(touch ran) $HOME \\n %s # , )\nsecond line"""
    definition = f"define NOTE\n{text.replace('$', '$$')}\nendef"
    project.makefile(definition)
    assert project.make()[0]["note"] == text
    project.makefile(after=definition)
    assert project.make("-B")[0]["note"] == text
    project.makefile()
    assert project.make("-B", NOTE=text)[0]["note"] == text
    assert not (project.folder / "ran").exists()


@pytest.mark.parametrize("folder", ["B_$(MODEL_PREFIX)", "shared"])
def test_two_networks_keep_their_own_values(project, folder):
    second = f"MODEL_PREFIX = other\nTRAINED_MODEL = two.tflite\nNOTE = second\nMODEL_L1_MEMORY = 5\n{INCLUDE}"
    project.makefile(f"MODEL_BUILD = {folder}\nNOTE = first", second)
    calls = project.make()
    assert [call["note"] for call in calls[::2]] == ["first", "second"]
    assert [call["words"][call["words"].index("--L1") + 1] for call in calls[1::2]] == ["48736", "5"]
    assert sorted(path.read_text() for path in project.folder.glob("*/*Kernels.c")) == ["one", "two"]
    assert project.steps("-j") == []
    project.make("clean_model")
    assert not any(path.is_dir() for path in project.folder.iterdir())


def test_sources_wait_for_the_headers_under_make_j(project):
    project.write("main.c", "main ")
    project.makefile("APP_SRCS = main.c B_net/netKernels.c", "main.o: main.c\n\tcat $< B_net/netKernels.h >$@")
    calls = project.make("-j8", "main.o", "B_net/netInfo.h", "B_net/net_L3_Flash_Const.dat", "model", DELAY="0.2")
    assert len(calls) == 2
    assert project.read("main.o") == "main one"


@pytest.mark.parametrize(
    ("script", "message"), [("adjust", "end it with save_state"), ("save_state\nmistake", "Error")]
)
def test_a_failed_script_fails_again(project, script, message):
    project.make()
    project.write("script", script)
    for _ in range(2):
        done = project.attempt()
        assert done.returncode == 2
        assert message in done.stderr


def test_the_projects_own_rules_stand(project):
    rules = "IMAGES = images\nimages:\n\tmkdir $@\nclean_at_model::\n\ttouch cleaned\n"
    project.makefile(f"{rules}tile: B_net/GenTile\n\t$< -o elsewhere")
    words = project.make("tile", "clean_at_model")[-1]["words"]
    assert (words[:2], words[-4:]) == (["-g", "B_net/net.json"], ["--L1", "48736", "-o", "elsewhere"])
    assert (project.folder / "images").is_dir()
    assert (project.folder / "cleaned").is_file()


def test_missing_samples_come_from_the_projects_script(project):
    project.makefile(f"IMAGES = images\nMODEL_PYTHON = {sys.executable}")
    project.write("model/save_samples.py", "import missing_module")
    assert "missing_module" in project.attempt().stderr
    project.write("model/save_samples.py", "import sys; open(sys.argv[2] + '/1.pgm', 'w')")
    project.make()
    assert (project.folder / "images/1.pgm").is_file()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("MODEL_PREFIX =", "MODEL_PREFIX is not set"),
        ("TRAINED_MODEL =", "TRAINED_MODEL is not set"),
        ("MODEL_AT_ONLY = 1\nAT_MODEL_PATH = mine.c", "mine.c is a hand-written AutoTiler model"),
    ],
)
def test_refusals(project, line, message):
    project.makefile(line)
    done = project.attempt()
    assert (done.returncode, project.read("calls")) == (2, "")
    assert message in done.stderr


def test_what_the_old_tools_left_in_the_build_folder_is_removed_before_generating(project):
    left = ["netModel.c", "Expression_Kernels.c", "netInfo.h", "netKernels.h", "net_L3_Flash_Const.dat", "net.json"]
    for name in [*left, "mine.c"]:
        project.write(f"B_net/{name}", "old")
    project.write("B_net/Expression_Kernels.h", "/* Generated by nntool, for another network */")
    project.write("recorder", project.read("recorder").replace('end, "w"', 'end, "x"'))
    assert project.steps() == ["-s", "-g"]
    assert [path.name for path in project.folder.glob("B_net/*") if path.read_text() == "old"] == ["mine.c"]
    assert (project.folder / "B_net/Expression_Kernels.h").is_file()


def test_odd_file_names_stay_text(project):
    project.write("it's(1)&`x`.tflite", "odd")
    project.write("my'script", "$(NOTE)\nsave_state")
    project.makefile("TRAINED_MODEL = it's(1)&`x`.tflite\nNNTOOL_SCRIPT = my'script\nNOTE = read")
    assert project.make()[0]["note"] == "read"
    assert project.read("B_net/netKernels.c") == "odd"


@pytest.mark.parametrize(
    "setting", ["MODEL_BUILD=my build", "MODEL_BUILD=a;b", "MODEL_PREFIX=my-net", "TRAINED_MODEL=a#b.tflite"]
)
def test_a_name_that_make_would_misread_is_refused(project, setting):
    done = project.attempt("clean_model", setting)
    assert done.returncode == 2
    assert "{} is '{}'".format(*setting.split("=")) in done.stderr
