"""Read a package's manifest, and report every problem in it.

What is wrong is an error. A key or a helper that gscheck does not know may be right for the publisher's loader, so it
is a warning, and is recorded in the manifest or the variant. The cases that would need it are then declined.
"""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeVar

from jinja2 import TemplateSyntaxError

from gscheck.backends.package.arguments import SCOPE_NAMES
from gscheck.backends.package.expressions import Expression, members_used, unknown_names
from gscheck.backends.package.helpers import HELPERS, STORAGE
from gscheck.backends.package.manifest import (
    Binding,
    Derived,
    Field,
    Intermediate,
    Manifest,
    Pass,
    Repeat,
    StorageBinding,
    TensorSpec,
    UniformBinding,
    ValueSpec,
    Variant,
)
from gscheck.backends.webgpu.wgsl_text import Access
from gscheck.core import dtypes
from gscheck.core.case import Requirements
from gscheck.core.dtypes import INT64_STAND_INS
from gscheck.core.node import ONNX_DOMAIN
from gscheck.fixture.cursor import NEAR_MISS_SIMILARITY, Cursor, Rejected
from gscheck.fixture.reader import read_requirements
from gscheck.text import closest, did_you_mean, suggest

__all__ = ["read_manifest"]


T = TypeVar("T")

#: The keys of each kind of object. Those after the semicolon change nothing in a test.
_KEYS = {
    "manifest": "domain name sinceVersion inputs outputs args attributes attributeConstraints typeConstraints tunables "
    "derive bindings requires when variants ; $schema conformance",
    "tensor": "onnx dtype optional rank shape storage ; narrowing",
    "arg": "onnx required ; kind",
    "attribute": "default",
    "constraint": "required values",
    "tunable": "default",
    "requires": "features limits ; subgroupMatrixConfigs",
    "variant": "id priority requires when demoteWhen supersededBy derive intermediates passes",
    "intermediate": "id dtype shape zeroInit",
    "pass": "shader entryPoint derive bindings dispatch ; id name viewAlias",
    "loop": "repeat passes ; id",
    "repeat": "index count",
    "binding": "name arg scratch buffer elementType length struct structName",
    "field": "name type value default ; required internal",
    "dispatch": "x y z",
}
_COMMENT_KEYS = ("description", "$comment")
_RESERVED_NAMES = ("device", "env")
#: For each object that an expression can use, the parts of the manifest that declare its members.
_DECLARED_IN = {
    **dict.fromkeys(("shapes", "ranks", "tensorDtypes"), ("inputs", "outputs")),
    **dict.fromkeys(("dtypes", "logicalDtypes"), ("typeConstraints",)),
    "present": ("inputs", "outputs", "args"),
    "attrs": ("attributes", "attributeConstraints"),
    "args": ("args",),
    "tunables": ("tunables",),
}

_FIELD_TYPE = re.compile(r"(?P<scalar>[uif]32)|vec(?P<width>[234])<(?P<element>[uif]32)>")


class Reader:
    """What the readers of the manifest and of a variant share."""

    def __init__(self, root: Cursor, names: Collection[str]) -> None:
        self.root = root
        self.names = set(names)  # The names that an expression may use at this point.
        self.unknown: list[str] = []

    def note_unknown(self, cursor: Cursor, what: str, hint: str = "") -> None:
        cursor.report(f"gscheck does not know {what}, so it declines the cases that need it", hint, warning=True)
        self.unknown.append(f"{what} ({cursor.source.label}:{cursor.place().line})")

    def check_keys(self, cursor: Cursor, kind: str) -> bool:
        """Return whether all the keys are known."""
        unknown_keys = cursor.unknown_keys([*_KEYS[kind].replace(";", "").split(), *_COMMENT_KEYS])
        for key in unknown_keys:
            self.note_unknown(cursor.at(key), f'the key "{key}"')
        return not unknown_keys

    def require_known_keys(self, cursor: Cursor, kind: str) -> None:
        """An object with an unknown key may be of another kind altogether, so the keys that it lacks are no error."""
        if not self.check_keys(cursor, kind):
            raise Rejected

    def known_choice(self, cursor: Cursor, choices: Collection[str], what: str) -> str:
        """For a word of which the publisher's loader may know more than gscheck. `what` has a `{}` for the word."""
        word = cursor.string()
        if word not in choices:
            self.note_unknown(cursor, what.format(word), suggest(word, choices))
            raise Rejected
        return word

    def expression(self, cursor: Cursor) -> Expression:
        try:
            unknown = list(unknown_names(cursor.value, self.names))
        except TemplateSyntaxError as error:
            raise cursor.reject(f"not an expression: {error.message}") from None
        for kind, name in unknown:
            similar = closest(name, {"name": self.names, "helper": HELPERS}.get(kind, ()))
            self.note_unknown(cursor, f'the {kind} "{name}"', did_you_mean(similar))
        self._warn_of_misspelt_members(cursor)
        return Expression(cursor.value, cursor.place(), is_understood=not unknown)

    def _warn_of_misspelt_members(self, cursor: Cursor) -> None:
        """A condition with such a slip never holds, and so turns its variant off in silence.

        A package may read a member that it does not declare, so only a near miss of a declared one is reported.
        """
        for owner, member in dict.fromkeys(members_used(cursor.value)):
            parts = [self.root.value.get(key) for key in _DECLARED_IN.get(owner, ())]
            declared = [name for part in parts if isinstance(part, dict) for name in part]
            if member not in declared and (similar := closest(member, declared, cutoff=NEAR_MISS_SIMILARITY)):
                cursor.report(f"{owner}.{member} is not declared", did_you_mean(similar), warning=True)

    def conditions(self, cursor: Cursor, key: str) -> tuple[Expression, ...]:
        if isinstance(cursor.value.get(key), str):
            condition = cursor.at(key).attempt(self.expression)
            return (condition,) if condition else ()
        return read_items(cursor, key, self.expression)

    def derive(self, cursor: Cursor) -> Derived:
        derived = {}
        for name, entry in entries_of(cursor, "derive"):
            if name in _RESERVED_NAMES:
                entry.report("gscheck sets this name itself", "choose another")
            elif expression := entry.attempt(self.expression):
                derived[name] = expression
            self.names.add(name)
        return derived

    def requirements(self, cursor: Cursor) -> Requirements:
        def read(entry: Cursor) -> Requirements:
            self.check_keys(entry, "requires")
            return read_requirements(entry)

        return cursor.optional("requires", read, Requirements())


def entries_of(cursor: Cursor, key: str) -> list[tuple[str, Cursor]]:
    """The entries of an object that may be absent."""
    return [entry for entry in cursor.optional(key, Cursor.entries, default=[]) if entry[0] != "$comment"]


def read_items(cursor: Cursor, key: str, read: Callable[[Cursor], T]) -> tuple[T, ...]:
    """Read each item of a list that may be absent, and leave out those that are rejected."""
    values = (item.attempt(read) for item in cursor.optional(key, Cursor.items, default=[]))
    return tuple(value for value in values if value is not None)


def read_entries(cursor: Cursor, key: str, read: Callable[[str, Cursor], T]) -> tuple[T, ...]:
    values = (entry.attempt(partial(read, name)) for name, entry in entries_of(cursor, key))
    return tuple(value for value in values if value is not None)


def read_manifest(root: Cursor) -> Manifest | None:
    """None if the manifest has an error. All problems are added to the cursor's list."""
    manifest = root.attempt(_ManifestReader(root).read)
    root.problems[:] = dict.fromkeys(root.problems)  # A binding that several passes share is read for each of them.
    return manifest if all(problem.warning for problem in root.problems) else None


class _ManifestReader(Reader):
    def __init__(self, root: Cursor) -> None:
        super().__init__(root, SCOPE_NAMES)
        self._type_constraints: dict[str, tuple[str, ...]] = {}

    def read(self, root: Cursor) -> Manifest:
        self.check_keys(root, "manifest")
        for variable, _ in entries_of(root, "typeConstraints"):
            self._type_constraints[variable] = read_items(root.at("typeConstraints"), variable, Cursor.string)
        self.names.update(self._type_constraints)
        derive = self.derive(root)
        inputs = read_entries(root, "inputs", self._tensor)
        outputs = read_entries(root, "outputs", self._tensor)
        tensors = {name: Access.READ for name, _ in entries_of(root, "inputs")}
        for name, output in root.required("outputs", Cursor.entries):
            if name in tensors:
                self.note_unknown(output, f'the use of "{name}" as both an input and an output')
            tensors[name] = Access.WRITE
        return Manifest(
            domain=root.optional("domain", Cursor.string, ONNX_DOMAIN),
            op=root.attempt_required("name", Cursor.string) or "",
            since_version=root.optional("sinceVersion", Cursor.non_negative_integer, None),
            inputs=inputs,
            outputs=outputs,
            attributes=self._attributes(),
            args=read_entries(root, "args", self._arg),
            type_constraints=self._type_constraints,
            tunables=dict(read_entries(root, "tunables", self._tunable)),
            derive=derive,
            requires=self.requirements(root),
            when=self.conditions(root, "when"),
            variants=self._variants(tensors),
            unknown=tuple(self.unknown),
        )

    def _tensor(self, name: str, cursor: Cursor) -> TensorSpec:
        self.check_keys(cursor, "tensor")
        return TensorSpec(
            name=name,
            onnx_name=cursor.optional("onnx", Cursor.string, name),
            dtype=cursor.optional("dtype", lambda entry: entry.choice([*self._type_constraints, *dtypes.ALL]), ""),
            optional=cursor.optional("optional", Cursor.boolean, default=False),
            rank=cursor.optional("rank", self.expression, None),
            shape=cursor.optional("shape", self.expression, None),
            storage=cursor.optional("storage", self._storage, None),
        )

    def _storage(self, cursor: Cursor) -> str:
        return self.known_choice(cursor, INT64_STAND_INS, 'the storage "{}"')

    def _attributes(self) -> tuple[ValueSpec, ...]:
        """An attribute that has only a constraint counts as declared."""
        declared = dict(entries_of(self.root, "attributes"))
        constraints = dict(entries_of(self.root, "attributeConstraints"))
        attributes = []
        for name in declared | constraints:
            default, required = None, False
            choices: list[Any] = []
            if name in declared:
                self.check_keys(declared[name], "attribute")
                default = declared[name].value.get("default")
            if name in constraints:
                self.check_keys(constraints[name], "constraint")
                required = constraints[name].optional("required", Cursor.boolean, default=False)
                choices = constraints[name].optional("values", Cursor.sequence, choices)
            attributes.append(ValueSpec(name, name, required, default, tuple(choices)))
        return tuple(attributes)

    def _arg(self, name: str, cursor: Cursor) -> ValueSpec:
        self.check_keys(cursor, "arg")
        required = cursor.optional("required", Cursor.boolean, default=True)
        return ValueSpec(name, cursor.optional("onnx", Cursor.string, name), required, is_arg=True)

    def _tunable(self, name: str, cursor: Cursor) -> tuple[str, Any]:
        self.require_known_keys(cursor, "tunable")
        return name, cursor.required("default", lambda entry: entry.value)

    def _variants(self, tensors: Mapping[str, Access]) -> tuple[Variant, ...]:
        entries = self.root.required("variants", Cursor.items)
        if not entries:
            raise self.root.at("variants").reject("there are no variants")
        variants: dict[str, Variant] = {}
        for entry in entries:
            if variant := entry.attempt(VariantReader(self.root, self.names, tensors).read):
                if variant.id in variants:
                    entry.at("id").report("an earlier variant has the same id")
                variants[variant.id] = variant
        return tuple(variants.values())


class VariantReader(Reader):
    def __init__(self, root: Cursor, names: Collection[str], tensors: Mapping[str, Access]) -> None:
        super().__init__(root, names)
        self.names.add("repeat")
        self._buffers = dict(tensors)  # For each tensor and intermediate, the access that it has by default.

    def read(self, cursor: Cursor) -> Variant:
        is_understood = self.check_keys(cursor, "variant")
        if is_understood and not cursor.required("passes", Cursor.sequence):
            raise cursor.at("passes").reject("there are no passes")
        # The conditions are read first, because they cannot use the variant's own derived values.
        when = self.conditions(cursor, "when")
        demote_when = self.conditions(cursor, "demoteWhen")
        return Variant(
            id=cursor.optional("id", Cursor.string, f"variants[{cursor.pointer[-1]}]"),
            priority=cursor.optional("priority", Cursor.finite_number, 0.0),
            requires=self.requirements(cursor),
            when=when,
            demote_when=demote_when,
            superseded_by=read_items(cursor, "supersededBy", Cursor.string),
            derive=self.derive(cursor),
            intermediates=dict(read_items(cursor, "intermediates", self._intermediate)),
            steps=read_items(cursor, "passes", self._step),
            unknown=tuple(self.unknown),
        )

    def _intermediate(self, cursor: Cursor) -> tuple[str, Intermediate]:
        self.check_keys(cursor, "intermediate")
        name = cursor.required("id", Cursor.string)
        if name in self._buffers:
            raise cursor.at("id").reject("a tensor or an earlier intermediate has the same name")
        self._buffers[name] = Access.WRITE
        return name, Intermediate(
            dtype=cursor.required("dtype", self._intermediate_type),
            shape=cursor.required("shape", self.expression),
            starts_as_zeros=cursor.optional("zeroInit", Cursor.boolean, default=False),
        )

    def _intermediate_type(self, cursor: Cursor) -> str:
        return self.known_choice(cursor, STORAGE, 'the type "{}" for an intermediate')

    def _step(self, cursor: Cursor) -> Pass | Repeat:
        if not isinstance(cursor.value, dict) or "repeat" not in cursor.value:
            return self._pass(cursor)
        self.require_known_keys(cursor, "loop")
        header = cursor.at("repeat")
        self.require_known_keys(header, "repeat")
        cursor.required("passes", Cursor.sequence)
        return Repeat(
            index=header.required("index", Cursor.string),
            count=header.required("count", self.expression),
            steps=read_items(cursor, "passes", self._step),
        )

    def _pass(self, cursor: Cursor) -> Pass:
        self.require_known_keys(cursor, "pass")
        names_of_variant = set(self.names)
        try:
            derive = self.derive(cursor)
            cursor.required("bindings", Cursor.sequence)
            return Pass(
                shader=cursor.required("shader", Cursor.string),
                entry_point=cursor.optional("entryPoint", Cursor.string, "main"),
                derive=derive,
                bindings=read_items(cursor, "bindings", self._binding),
                dispatch=cursor.required("dispatch", self._dispatch),
                place=cursor.at("shader").place(),
            )
        finally:
            self.names = names_of_variant

    def _dispatch(self, cursor: Cursor) -> tuple[Expression, ...]:
        self.require_known_keys(cursor, "dispatch")
        one = Expression(1, cursor.place())
        return cursor.required("x", self.expression), *(cursor.optional(axis, self.expression, one) for axis in "yz")

    def _binding(self, cursor: Cursor) -> Binding:
        if not isinstance(cursor.value, str):
            return self._binding_object(cursor, key="")
        shared = dict(entries_of(self.root, "bindings"))
        if cursor.value in shared:
            return self._binding_object(shared[cursor.value], key=cursor.value)
        self._require_buffer(cursor, cursor.value, others=shared)
        return StorageBinding(cursor.value, cursor.value, self._buffers[cursor.value], None, None, cursor.place())

    def _binding_object(self, cursor: Cursor, key: str) -> Binding:
        """`key` is its key in the manifest's own `bindings`, if it stands there."""
        self.require_known_keys(cursor, "binding")
        stated_buffer = cursor.optional("scratch", Cursor.string, "") or cursor.optional("arg", Cursor.string, "")
        name = cursor.optional("name", Cursor.string, key or stated_buffer)
        if not name:
            raise cursor.reject('a binding needs "name" or "arg"')
        access = cursor.optional("buffer", lambda entry: Access(entry.choice([each.value for each in Access])), None)
        has_struct = "struct" in cursor.value
        needs_struct = access is Access.UNIFORM
        if access and has_struct != needs_struct:
            self.note_unknown(cursor, f'a binding of type "{access}" {"with" if has_struct else "without"} a struct')
            raise Rejected
        if has_struct:
            if not cursor.at("struct").sequence():
                raise cursor.at("struct").reject("there are no fields")
            struct_name = cursor.optional("structName", Cursor.string, name[0].upper() + name[1:])
            return UniformBinding(name, struct_name, read_items(cursor, "struct", self._field))

        buffer = stated_buffer or name
        self._require_buffer(cursor, buffer)
        return StorageBinding(
            name=name,
            buffer=buffer,
            access=access or self._buffers[buffer],
            element_type=cursor.optional("elementType", self._literal_or_reference, None),
            length=cursor.optional("length", self._literal_or_reference, None),
            place=cursor.place(),
        )

    def _require_buffer(self, cursor: Cursor, name: str, others: Collection[str] = ()) -> None:
        if name not in self._buffers:
            raise cursor.reject(f'there is nothing called "{name}" to bind', suggest(name, [*self._buffers, *others]))

    def _literal_or_reference(self, cursor: Cursor) -> Expression:
        """Here a string stands for itself, unless it is `$NAME`."""
        if not isinstance(cursor.value, str):
            return self.expression(cursor)
        text = cursor.string()
        return self._expression_at(cursor, text[1:] if text.startswith("$") else repr(text))

    def _expression_at(self, cursor: Cursor, source: Any) -> Expression:
        return self.expression(Cursor(source, cursor.pointer, cursor.source, cursor.problems))

    def _field(self, cursor: Cursor) -> Field:
        self.require_known_keys(cursor, "field")
        name = cursor.required("name", Cursor.string)
        stated_type = cursor.required("type", Cursor.string)
        match = _FIELD_TYPE.fullmatch(stated_type)
        if match is None:
            self.note_unknown(
                cursor.at("type"), f'the field type "{stated_type}"', "use u32, i32, f32 or a vecN<> of one"
            )
            raise Rejected
        if "value" in cursor.value:
            value = self.expression(cursor.at("value"))
        elif "default" in cursor.value or self.root.at("args", name).value is not None:
            value = self._expression_at(cursor, f"args[{name!r}] | default({cursor.value.get('default')!r})")
        else:
            raise cursor.reject('"value" is missing')
        return Field(name, match["scalar"] or match["element"], int(match["width"] or 1), value)
