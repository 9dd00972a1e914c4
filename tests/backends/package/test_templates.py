"""Rendering, the sandbox, and the line that an error shows."""

import re

import pytest
from jinja2 import TemplateSyntaxError

from gscheck.backends.package.expressions import PackageError
from gscheck.backends.webgpu.wgsl_text import ShaderError
from gscheck.errors import GscheckError
from tests.backends.package.small import MAIN, call, manifest, scope_of, variant, with_pass

OUTSIDE = "text from outside"


def error_of(templates, scope=None):
    with pytest.raises(GscheckError) as error:
        templates.render(MAIN, scope or {})
    return str(error.value)


def test_a_statement_leaves_no_line_behind(templates):
    text = "a\n  {% for n in [1, 2] %}\nb{{ n }}\n  {% endfor %}\n{% if absent %}\nc\n{% endif %}\nd"
    assert templates(text).render(MAIN, {}) == "a\nb1\nb2\nd"


def test_a_loop_can_break_and_continue(templates):
    text = (
        "{% for n in range(9) %}{% if n == 1 %}{% continue %}{% elif n == 3 %}{% break %}{% endif %}{{ n }}{% endfor %}"
    )
    assert templates(text).render(MAIN, {}) == "02"


def test_a_plain_wgsl_file_is_not_a_template(templates):
    assert templates("", {"plain.wgsl": "fn f() {{ }}"}).render("plain.wgsl", {}) == "fn f() {{ }}"


def test_includes_and_imports(templates):
    others = {
        "lib/a.jinja": 'a{{ n }} {% include "./b.jinja" %}{% include "b.jinja" %}',
        "lib/b.jinja": "near ",
        "b.jinja": "top ",
        "macros.jinja": "{% macro dim(n) %}macro{{ n }}{% endmacro %}",
    }
    main = '{% from "macros.jinja" import dim %}{% include "lib/a.jinja" %}{{ dim(2) }}'
    assert templates(main, others).render(MAIN, {"n": 1}) == "a1 near top macro2"


def test_a_comment_at_the_end_of_an_include_does_not_swallow_the_next_line(templates):
    rendered = templates('{% include "a.jinja" %}\n@compute', {"a.jinja": "// The end.\n"}).render(MAIN, {})
    assert rendered == "// The end.\n@compute"


# The sandbox


@pytest.mark.parametrize(
    "name", ["../outside.txt", "lib/../../outside.txt", "{folder}/outside.txt", "link", "up/outside.txt"]
)
@pytest.mark.parametrize(
    "statement", ["include {!r}", "include {!r} ignore missing", "import {!r} as other", "extends {!r}"]
)
def test_a_template_cannot_read_outside_its_package(templates, write, tmp_path, name, statement):
    name = name.format(folder=tmp_path)
    package = templates(f"{{% {statement.format(name)} %}}", {"lib/a.jinja": ""})
    (tmp_path / "pkg/link").symlink_to(write(OUTSIDE, "outside.txt"))
    (tmp_path / "pkg/up").symlink_to(tmp_path)
    assert error_of(package).startswith(f'pkg/{MAIN}:1: "{name}" leads outside the package')


@pytest.mark.parametrize("name", ["../outside.wgsl", "../pkg2/outside.wgsl.jinja"])
def test_a_pass_cannot_name_a_shader_outside_its_package(read, write, name):
    write(OUTSIDE, f"pkg/{name}")
    write("", f"pkg/{MAIN}")
    package, _ = read(with_pass(shader=name))
    (problem,) = package.shader_problems()
    assert problem.key == "variants[0].passes[0].shader"
    assert "leads outside the package" in problem.cause


def test_a_link_within_the_package_is_followed(templates, tmp_path):
    package = templates('{% include "link" %}', {"lib/a.jinja": "inside"})
    (tmp_path / "pkg/link").symlink_to("lib/a.jinja")
    assert package.render(MAIN, {}) == "inside"


WAYS_TO_PYTHON = [
    "''.__class__.__mro__",
    "shapes.__class__.__name__",
    "shapes.x['__class__'].__name__",
    "(shapes | attr('__class__')).__name__",
    "[shapes] | map(attribute='__class__.__name__') | list",
    "'{0.__class__.__name__}'.format(shapes)",
    "device.features._names | list",
    "device.features.has.__func__.__globals__",
    "range(1).__class__.__name__",
    "(shapes.x | map('string')).gi_frame.f_globals",
    "shapes.x.append(1)",
    "tunables.update({'A': 1})",
]


@pytest.mark.parametrize("source", WAYS_TO_PYTHON)
def test_python_objects_are_out_of_reach(templates, planner, source):
    scope = scope_of(planner(manifest()).plan(call()))
    assert "unsafe" in error_of(templates(f"{{{{ {source} }}}}"), scope)
    with pytest.raises(PackageError, match="unsafe"):
        planner(with_pass(dispatch={"x": f"({source}) ~ ''"})).plan(call())


def test_the_scope_holds_only_plain_values(planner):
    """The sandbox allows any public method, so an array or a path in the scope would be a way to the disk."""

    def types_in(value):
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        return {type(value).__name__}.union(*map(types_in, children))

    document = manifest(name="Transpose", attributes={"perm": {}}, derive={"s": "broadcastShape(shapes.x, [1])"})
    scope = scope_of(planner(document).plan(call("Transpose", perm=(0, 1))))
    assert types_in(scope) == {"dict", "list", "str", "int", "bool", "Names"}


# Errors


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{{ absent }}", "'absent' is undefined"),
        ("{{ 'n' ~ absent }}", "'absent' is undefined"),
        ("{% for n in absent %}{% endfor %}", "'absent' is undefined"),
        ("{{ dim([], 0) }}", "a scalar has no axes"),
        ("{{ 1 + }}", "unexpected 'end of print statement'"),
        ('{% include "absent.jinja" %}', 'cannot read "absent.jinja": No such file or directory'),
    ],
)
@pytest.mark.parametrize("file", [MAIN, "part.jinja"])
def test_a_template_error_shows_its_own_line(templates, file, line, cause):
    text = f"{{# One,\ntwo. #}}\n{{% if true %}}\n{line}\n{{% endif %}}\n"
    package = templates('\n{% include "part.jinja" %}', {file: text})
    assert error_of(package) == f"pkg/{file}:4: {cause}\n   4 | {line}"


def test_a_template_that_includes_itself_is_an_error(templates):
    assert error_of(templates(f'{{% include "{MAIN}" %}}')).startswith(f"pkg/{MAIN}:1: maximum recursion depth")


def doubling(start, doubled):
    return f"{{% set n = namespace(v={start}) %}}{{% for _ in range(60) %}}{{% set n.v = {doubled} %}}{{% endfor %}}"


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "50,000"),
        ("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n else '' }}{% endmacro %}{{ f(50) }}", "50,000"),
        ("{% for a in range(30000) %}{% include 'empty.jinja' %}{% endfor %}", "50,000"),
        ("{{ 'x' * 10 ** 12 }}", "10,000,000"),
        ("{{ 'x' | center(1000000000000) }}", "10,000,000"),
        ("{{ 'x'.ljust(10 ** 12) }}", "10,000,000"),
        ("{{ range(10 ** 12) | list }}", "10,000,000"),
        ("{{ reversedAxes(10 ** 12) }}", "10,000,000"),
        ("{{ range(10 ** 6) | join('x' * 10 ** 6) }}", "10,000,000"),
        ("{{ ('x' * 10 ** 6) | replace('x', 'y' * 10 ** 6) }}", "10,000,000"),
        (doubling("'x'", "n.v ~ n.v"), "10,000,000"),
        (doubling("['x' * 999]", "n.v + n.v"), "10,000,000"),
        (doubling("'x' * 999", "[n.v, n.v]"), "10,000,000"),
        ("{% set text %}{% for a in range(40000) %}" + "x" * 999 + "{% endfor %}{% endset %}", "10,000,000"),
        ("{% for a in range(40000) %}{{ 'x' * 99 }}{% endfor %}", "1,000,000"),
    ],
    ids=lambda text: text[:50],
)
def test_a_template_that_loops_or_grows_is_stopped_at_its_line(templates, line, limit):
    package = templates(f"// A comment.\n{line}", {"empty.jinja": ""})
    package.check_syntax(MAIN)
    assert re.match(rf"pkg/{MAIN}:2: .* the limit of {limit} ", error_of(package))


def test_a_long_unrolled_template_has_the_whole_budget_each_time(templates):
    package = templates("{% for a, b in [(1, 2)] %}{% for n in range(30000) %}{{ n * b }};{% endfor %}{% endfor %}")
    assert package.render(MAIN, {}) == package.render(MAIN, {}) == "".join(f"{n};" for n in range(0, 60000, 2))


def test_a_number_that_grows_becomes_infinite(templates):
    assert templates(doubling("3", "n.v * n.v") + "{{ n.v }}").render(MAIN, {}) == "Infinity"


def test_a_condition_that_grows_is_an_error_and_does_not_just_turn_its_variant_off(planner):
    plans = planner(manifest(variant(), variant("grows", when="([0] * 10 ** 12).length > 0")))
    assert plans.choose_variants(call()) == []
    with pytest.raises(GscheckError, match=r"variants\[1\]\.when: .* limit of 10,000,000"):
        plans.plan(call())


def test_a_template_that_python_cannot_compile_is_a_syntax_error(templates):
    with pytest.raises(TemplateSyntaxError, match="nested"):
        templates("{% for n in [] %}" * 30 + "{% endfor %}" * 30).check_syntax(MAIN)


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("{{ gcd(4, 6) }}", 'helper "gcd"'),
        ("{{ 4 | hex }}", 'filter "hex"'),
        ("{% if true %}{{ 4 | hex }}{% endif %}", 'filter "hex"'),
        ("{{ 4 is prime }}", 'test "prime"'),
    ],
)
def test_an_unknown_helper_in_a_template_is_a_decline(templates, line, unknown):
    with pytest.raises(NotImplementedError) as decline:
        templates(f"\n{line}").render(MAIN, {})
    assert str(decline.value) == f"gscheck does not know the {unknown} (pkg/{MAIN}:2)"


#: Each line of the WGSL that it renders says where it comes from.
NUMBERED = """\
{{ first }}
main:2
{# A comment
   of two lines. #}
{% macro block() %}
main:6
{% endmacro %}
{% for n in range(2) %}
main:9 {{ n }}
{% endfor %}
{% if false %}
main:12
{% endif %}
{{ fourteenth }}
{% include "part.wgsl.jinja" %}
main:16
{{ block() -}}
main:18
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_line_of_the_wgsl_is_traced_to_its_template_line(templates, newline):
    package = templates(NUMBERED.replace("\n", newline), {"part.wgsl.jinja": "{% set n = 1 %}\npart:2\npart:3\n"})
    scope = {"first": "main:1\nmain:1", "fourteenth": "main:14\nmain:14\nmain:14"}
    lines = package.render(MAIN, scope).splitlines()
    assert len(lines) == 13
    for number, line in enumerate(lines, 1):
        place = line.split()[0].replace(":", ".wgsl.jinja:")
        assert str(package.explain(MAIN, scope, ShaderError("wrong", number))).startswith(f"pkg/{place}: wrong\n")


def test_a_compiler_error_shows_the_wgsl_too_where_it_differs(templates):
    package = templates("let a = {{ 8 / 2 }};\nlet b = 1;")
    messages = [str(package.explain(MAIN, {}, ShaderError("wrong", line))).splitlines() for line in (1, 2, 0)]
    assert messages == [
        [f"pkg/{MAIN}:1: wrong", "   1 | let a = {{ 8 / 2 }};", "in the WGSL: let a = 4;"],
        [f"pkg/{MAIN}:2: wrong", "   2 | let b = 1;"],
        [f"pkg/{MAIN}: wrong"],
    ]


def test_no_line_is_named_if_the_template_computes_with_its_own_text(templates):
    package = templates("{% set size %}2{% endset %}\n{% if size == '2' %}\nshort\n{% else %}\nlong\n{% endif %}\n")
    message = str(package.explain(MAIN, {}, ShaderError("wrong", 1)))
    assert message == f"pkg/{MAIN}: wrong\nin the WGSL: short"
