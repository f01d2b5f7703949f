"""The docstrings of the Python interface are complete, and its examples and guides run."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest
from helpers import ROOT

import skyloom
from skyloom import api, pysm

pytestmark = pytest.mark.usefixtures("folder", "generated_mirror")


def public_objects():
    """Yield each class, function and method, with the module that gives its examples' imports."""
    found = {getattr(skyloom, name): api for name in skyloom.__all__}
    for module in (pysm, pysm.models, pysm.utils):
        members = (getattr(module, name) for name in module.__all__)
        found |= {each: pysm for each in members if not inspect.ismodule(each)}
    dust = pysm.models.dust
    others = [dust.blackbody_nu, dust.blackbody_ratio, dust.get_decorrelation_matrix]
    others += [dust.frequency_decorr_model, pysm.units.cmb_equivalencies]
    found |= dict.fromkeys([*others, pysm.sky.create_components_from_config], pysm)
    for each, module in found.items():
        yield each, module
        if inspect.isclass(each) and each.__module__.startswith(module.__name__):
            for name, method in vars(each).items():
                # A method that only overrides another has the docstring of that one.
                if inspect.isfunction(method) and method.__doc__ and not name.startswith("_"):
                    yield method, module


PUBLIC = dict(public_objects())


def name_of(each):
    return f"{each.__module__}.{getattr(each, '__qualname__', '')}"


def run_examples(*objects):
    text = "\n\n".join(inspect.getdoc(each) for each in objects)
    test = doctest.DocTestParser().get_doctest(text, {}, objects[-1].__name__, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("each", PUBLIC, ids=name_of)
def test_a_docstring_has_its_sections(each):
    text = inspect.getdoc(each)
    assert "Examples\n--------\n>>> " in text
    # Users get these from other functions, and do not call their constructors.
    if each in (api.Bandpass, api.BuiltSky, api.InputError):
        return
    signature = inspect.signature(each)
    section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    described = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", section, re.M)))
    assert set(described) == set(signature.parameters) - {"self"}
    if inspect.isfunction(each) and signature.return_annotation is not None:
        assert "Returns\n-------\n" in text


@pytest.mark.parametrize(
    "each",
    [
        pytest.param(each, marks=[pytest.mark.slow] if each is pysm.CMBLensed else [])
        for each in PUBLIC
        if each is not pysm.install
    ],
    ids=name_of,
)
def test_the_examples_of_a_docstring(each):
    run_examples(PUBLIC[each], each)


@pytest.mark.parametrize("name", ["top_hat", "from_samples", "conversion"])
def test_the_examples_of_a_bandpass(name):
    assert ">>> " in getattr(api.Bandpass, name).__doc__
    run_examples(api, getattr(api.Bandpass, name))


@pytest.mark.parametrize("unit", ["metre", "uK"])
def test_a_bandpass_refuses_an_unknown_unit(unit):
    with pytest.raises(api.InputError, match=f"unknown unit '{unit}'; use K_CMB"):
        api.Bandpass.top_hat(150).conversion(unit)


def test_the_example_of_the_package():
    run_examples(skyloom)


@pytest.mark.slow
def test_the_example_of_install():
    """`install` lasts as long as its process, so it needs a process of its own."""
    script = "import doctest, skyloom.pysm as p; print(doctest.testmod(p.installation))"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "failed=0, attempted=4" in output


@pytest.mark.slow
@pytest.mark.parametrize("page", ["python.md", "pysm.md"])
def test_the_examples_of_a_guide(page):
    blocks = re.findall("```python\n(.*?)```", (ROOT / "docs/guides" / page).read_text(), re.S)
    assert len(blocks) > 2
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True)
