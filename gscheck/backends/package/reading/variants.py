"""Read one variant of a manifest, with its passes and their bindings."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from gscheck.backends.package.expressions import Expression
from gscheck.backends.package.manifest import (
    Binding,
    Field,
    Intermediate,
    Pass,
    Repeat,
    StorageBinding,
    UniformBinding,
    Variant,
)
from gscheck.backends.package.reading.common import Reader, entries_of, read_items
from gscheck.backends.package.storage import STORAGE
from gscheck.backends.webgpu.wgsl_text import Access
from gscheck.fixture.cursor import Cursor, Rejected
from gscheck.text import suggest

_FIELD_TYPE = re.compile(r"(?P<scalar>[uif]32)|vec(?P<width>[234])<(?P<element>[uif]32)>")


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
