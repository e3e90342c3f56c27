"""PQR files: PDB records that end in x, y, z, charge and radius, with the box in CRYST1.

Programs disagree on the columns, and leave out or run together the fields before x. So a record
is cut into words and read from its end, a block of records at a time, as a matrix of bytes.
"""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from flopwise.errors import InputError
from flopwise.inputs.columns import (
    Integers,
    Lines,
    Reals,
    parse_fields,
    parse_number,
    why_not_a_number,
)
from flopwise.inputs.geometry import Frame, checked_system
from flopwise.inputs.system import (
    MAX_CHARGE_E,
    MAX_EXCLUDED_PAIRS,
    Pairs,
    System,
    check_atom_count,
)
from flopwise.inputs.text import error_at

# Excluding within residues is quadratic in their size, and a file may number all atoms alike.
RESIDUE_PAIRS_ALLOWED = 10_000_000
RESIDUE_PAIRS_PER_ATOM = 100

_MAX_RECORD_COLUMNS = 300
_FIELDS = ("x", "y", "z", "the charge", "the radius")
_RECORD = re.compile(rb"^[ \t]*(?:ATOM[ \t\d]|HETATM|CRYST1)", re.MULTILINE | re.IGNORECASE)
_CRYST1_COLUMNS = ((6, 15), (15, 24), (24, 33), (33, 40), (40, 47), (47, 54))
_CRYST1_EXAMPLE = "CRYST1   30.000   30.000   30.000  90.00  90.00  90.00"
_INCOMPLETE = "an atom needs a number, a name, a residue number, then x, y, z, charge and radius"
_UNWRITABLE = re.compile(rb"\*{7}|(?<= )[-+]?(?:nan|inf|infinity)\b", re.IGNORECASE)
_BLANK = ord(" ")

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

_log = logging.getLogger(__name__)


def is_pqr(lines: Lines) -> bool:
    return _RECORD.search(lines.data) is not None


def read_pqr(lines: Lines, exclude_residues: bool) -> System:
    records = _Records(lines)
    check_atom_count(len(records.atoms), lines.path, None)
    values, starts_residue = _read_atoms(lines, records.atoms, exclude_residues)
    charges_e = values[:, 3].copy()
    _check_not_cut_off(lines, records)
    _check_charges(lines, records.atoms, charges_e)
    box = _read_cryst1(lines, records.box)
    pairs: Pairs = np.empty((0, 2), np.uint32)
    if exclude_residues:
        starts_residue[1:] |= np.diff(np.searchsorted(records.terminators, records.atoms)) > 0
        pairs = _residue_pairs(lines, records.atoms, starts_residue)
    frame = Frame(
        lines.path,
        values[:, :3].copy(),
        box[:3],
        box[3:],
        records.box + 1,
        lambda atom: int(records.atoms[atom]) + 1,
    )
    return checked_system(frame, charges_e, pairs)


class _Records:
    """The indices of the lines that matter to the first model."""

    def __init__(self, lines: Lines) -> None:
        names = np.concatenate(
            [
                np.array(list(map(bytes.lstrip, block)), "S6")
                for _, block in lines.blocks(range(len(lines)))
            ]
        )
        letters = _upper(names.view(np.uint8).reshape(-1, 6))

        def starting(*prefixes: bytes) -> Integers:
            matches = [letters[:, : len(name)].view(f"S{len(name)}") == name for name in prefixes]
            return np.flatnonzero(np.any(matches, axis=0))

        atoms, models, ends = starting(b"ATOM", b"HETATM"), starting(b"MODEL"), starting(b"END")
        if not atoms.size:
            raise lines.error(len(lines) - 1, "the file ends with no ATOM or HETATM record")
        stops = np.concatenate((models, ends, [len(lines)]))
        stop = int(stops[stops > atoms[0]].min())
        self.atoms = atoms[atoms < stop]
        self.terminators = starting(b"TER")
        self.model_left_open = bool(models.size) and stop == len(lines)
        if len(self.atoms) < len(atoms):
            if not models.size and lines[stop].strip().upper() != b"ENDMDL":
                cause = (
                    "more atoms follow this END: delete it if they belong to the same system, "
                    "or delete them if they are another frame"
                )
                raise lines.error(stop, cause)
            _log.warning("%s has several models: using the first", lines.path)
        boxes = starting(b"CRYST1")
        if not boxes.size:
            cause = (
                "no CRYST1 record gives the periodic box that PME needs; add a line with its edges "
                f"in Å and its angles, such as '{_CRYST1_EXAMPLE}'"
            )
            raise error_at(lines.path, None, cause)
        self.box = int(boxes[max(0, int(np.searchsorted(boxes, stop)) - 1)])


class _Words:
    """The words of a block of atom records, without the record names."""

    def __init__(self, records: list[bytes]) -> None:
        columns = max(map(len, records)) + 8  # Blanks part the rows, and no name is cut short.
        text = np.array(records, f"S{columns}").view(np.uint8).reshape(len(records), columns)
        text = np.maximum(text, _BLANK)
        text[_upper(text[:, 0]) == ord("H"), :6] = _BLANK
        text[:, :4] = _BLANK
        points = text == ord(".")
        past_point = (np.arange(columns) > points.argmax(axis=1)[:, None]).ravel()
        self.text, points = text.ravel(), points.ravel()
        filled, digits = self.text != _BLANK, _is_digit(self.text)
        begins = filled.copy()
        begins[1:] &= ~filled[:-1]
        # Numbers that touch part before a minus sign ...
        signs = np.flatnonzero((self.text == ord("-")) & past_point)
        begins[signs[digits[signs - 1] & filled[signs + 1]]] = True
        # ... or, from 1000 Å on, where the PDB's columns of 8 with 3 decimals do.
        touching = np.flatnonzero(points[:-8] & points[8:])
        for offset in range(1, 8):
            touching = touching[digits[touching + offset]]
        begins[touching + 4] = True
        self.starts = np.flatnonzero(begins)
        self.stops = np.flatnonzero(filled[:-1] & (begins[1:] | ~filled[1:])) + 1
        bounds = np.searchsorted(self.starts, np.arange(len(records) + 1) * columns)
        self.first, self.end = bounds[:-1], bounds[1:]  # Each record's range of words.

    def tails(self, words: Integers, width: int | None = None) -> Bytes:
        """The words, right-justified in rows of `width` bytes; by default that of the longest."""
        starts, stops = self.starts[words], self.stops[words]
        index = stops[:, None] + np.arange(-(width or int((stops - starts).max())), 0)
        # Every row starts with a blank, which serves as the padding.
        return self.text[np.where(index >= starts[:, None], index, 0)]

    def __getitem__(self, word: int) -> bytes:
        return self.text[self.starts[word] : self.stops[word]].tobytes()


def _read_atoms(lines: Lines, atom_lines: Integers, by_residue: bool) -> tuple[Reals, Mask]:
    """A row of `_FIELDS` for each atom, and, if asked for, which atoms start a residue."""
    values = np.empty((len(atom_lines), len(_FIELDS)))
    starts_residue = np.ones(len(atom_lines), np.bool_)
    for first, block in lines.blocks(range(int(atom_lines[0]), int(atom_lines[-1]) + 1)):
        start, stop = map(int, np.searchsorted(atom_lines, (first, first + len(block))))
        if start == stop:
            continue
        rows = [block[row] for row in (atom_lines[start:stop] - first).tolist()]
        if start:  # The atom before the block comes along, to tell whether its residue goes on.
            start -= 1
            rows.insert(0, lines[atom_lines[start]])
        atoms = _AtomBlock(lines, atom_lines[start:stop], list(map(bytes.lstrip, rows)))
        values[start:stop] = atoms.values()
        if by_residue:
            starts_residue[start + 1 : stop] = atoms.residue_changes()
    return values, starts_residue


class _AtomBlock:
    def __init__(self, lines: Lines, indices: Integers, records: list[bytes]) -> None:
        self.lines, self.indices = lines, indices
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        self._require(lengths <= _MAX_RECORD_COLUMNS, f"over {_MAX_RECORD_COLUMNS} columns")
        self.words = words = _Words(records)
        self._require(words.end - words.first >= len(_FIELDS) + 2, _INCOMPLETE)
        end = words.end
        for _ in ("element", "segment"):
            end = end - _is_letter(words.text[words.starts[end - 1]])
        self.x_word = end - len(_FIELDS)
        self.words_before_x = self.x_word - words.first
        self._require(self.words_before_x >= 2, _INCOMPLETE)
        self.residue_numbers = words.tails(self.x_word - 1)

    def values(self) -> Reals:
        fields = (self.x_word[:, None] + np.arange(len(_FIELDS))).ravel()
        text = self.words.tails(fields)
        # With a field too few or too many, the residue number and x take each other's place.
        residue = self.residue_numbers
        self._require((residue != ord(".")).all(axis=1), f"too many numbers: {_INCOMPLETE}")
        follows_residue = _is_integer(residue) & (self.words_before_x >= 4)
        self._require(follows_residue | ~_is_integer(text[:: len(_FIELDS)]), _INCOMPLETE)
        if (values := parse_fields(text.tobytes(), text.shape[1])) is None:
            words = [self.words[word] for word in fields.tolist()]
            bad = list(map(parse_number, words)).index(None)
            row, field = divmod(bad, len(_FIELDS))
            raise self._error(row, why_not_a_number(words[bad], _FIELDS[field]))
        return values.reshape(-1, len(_FIELDS))

    def residue_changes(self) -> Mask:
        """For each atom but the first, whether its residue differs from that of the one before."""
        numbers = self.residue_numbers
        cause = "--exclude residue needs residue numbers, and this one has overflowed to stars"
        self._require(numbers[:, -1] != ord("*"), cause)
        changes = np.asarray((numbers[1:] != numbers[:-1]).any(axis=1))
        for back in (2, 3):
            # The chain and the residue's name count where they stand clear of the atom's name,
            # and by their last three letters only: an alternate location may be stuck in front.
            clear = self.words_before_x >= back + 2
            labels = self.words.tails(np.maximum(self.x_word - back, self.words.first), 3)
            changes |= clear[1:] & clear[:-1] & (labels[1:] != labels[:-1]).any(axis=1)
        return changes

    def _require(self, fine: Mask, cause: str) -> None:
        if not fine.all():
            raise self._error(int(fine.argmin()), cause)

    def _error(self, row: int, cause: str) -> InputError:
        index = int(self.indices[row])
        if unwritable := _UNWRITABLE.search(self.lines[index][:_MAX_RECORD_COLUMNS]):
            cause = why_not_a_number(unwritable[0], "the atom's numbers")
        elif index == len(self.lines) - 1 and self.lines.ends_mid_line:
            cause = f"the file is cut off: {cause}"
        return self.lines.error(index, cause)


def _check_not_cut_off(lines: Lines, records: _Records) -> None:
    """A PQR file does not count its atoms, so a cut shows only in what it leaves unfinished."""
    last = len(lines) - 1
    if records.model_left_open:
        raise lines.error(last, "the file is cut off: its MODEL has no ENDMDL")
    if not lines.ends_mid_line:
        return
    unfinished = b"ATOM".startswith(lines[last]) or b"HETATM".startswith(lines[last])
    if records.atoms[-1] == last and len(records.atoms) > 2:
        # Radii that all have the same number of digits, but for a shorter last one.
        *others, final = (len(lines[index].split()[-1]) for index in records.atoms[-50:])
        unfinished = final < min(others) == max(others) and not lines[last][-1:].isalpha()
    if unfinished:
        raise lines.error(last, "the file is cut off in the middle of a record")


def _check_charges(lines: Lines, atom_lines: Integers, charges_e: Reals) -> None:
    if abs(charges_e[atom := int(np.abs(charges_e).argmax())]) > MAX_CHARGE_E:
        cause = f"a charge of {charges_e[atom]:g} e is past ±{MAX_CHARGE_E:g}"
        raise lines.error(int(atom_lines[atom]), cause)
    # A PDB file reads as a PQR file whose charges are its occupancies.
    first = lines[atom_lines[0]]
    pdb_columns = first[57:58] == first[63:64] == b"."
    occupancies = charges_e.min() >= 0 and charges_e.max() <= 1
    if pdb_columns and occupancies and ".pqr" not in lines.path.name.lower():
        cause = (
            "this is a PDB file, with occupancies where a PQR file has charges; assign charges "
            "first, with pdb2pqr for instance (if these are charges, name the file .pqr)"
        )
        raise lines.error(int(atom_lines[0]), cause)


def _read_cryst1(lines: Lines, index: int) -> Reals:
    line = lines[index].lstrip()
    words = line[6:].split()[:6]
    values = [parse_number(word) for word in words]
    if None in values and line[11:12] == line[20:21] == line[29:30] == b".":
        words = [line[start:stop] for start, stop in _CRYST1_COLUMNS]
        values = [parse_number(word) for word in words]
    if len(values) < 6 or None in values:
        cause = f"CRYST1 needs three edges and three angles, as in '{_CRYST1_EXAMPLE}'"
        if None in values:
            cause = f"{why_not_a_number(words[values.index(None)], 'the box')}; {cause}"
        raise lines.error(index, cause)
    if values[:3] == [1, 1, 1]:
        cause = "a CRYST1 of 1 Å is the PDB's placeholder for no box; put the real box here"
        raise lines.error(index, cause)
    return np.array(values, np.float64)


def _residue_pairs(lines: Lines, atom_lines: Integers, starts_residue: Mask) -> Pairs:
    atoms = len(atom_lines)
    starts = np.flatnonzero(starts_residue)
    sizes = np.diff(starts, append=atoms)
    later = np.repeat(starts + sizes, sizes) - np.arange(1, atoms + 1)  # Partners after each atom.
    total = int(later.sum())
    limit = min(MAX_EXCLUDED_PAIRS, RESIDUE_PAIRS_ALLOWED + RESIDUE_PAIRS_PER_ATOM * atoms)
    if total > limit:
        cause = (
            f"--exclude residue would exclude {total:,} pairs, past the limit of {limit:,}; the "
            f"residue that starts here has {sizes.max():,} atoms, so check the residue numbers"
        )
        raise lines.error(int(atom_lines[starts[sizes.argmax()]]), cause)
    pairs = np.empty((total, 2), np.uint32)
    pairs[:, 0] = np.repeat(np.arange(atoms, dtype=np.uint32), later)
    pairs[:, 1] = np.arange(total) - np.repeat(later.cumsum() - later - 1, later) + pairs[:, 0]
    return pairs


def _upper(text: Bytes) -> Bytes:
    return np.where(_is_letter(text), text & 0xDF, text)


def _is_letter(text: Bytes) -> Mask:
    return ((text | 0x20) >= ord("a")) & ((text | 0x20) <= ord("z"))


def _is_digit(text: Bytes) -> Mask:
    return (text >= ord("0")) & (text <= ord("9"))


def _is_integer(words: Bytes) -> Mask:
    return np.asarray((_is_digit(words) | (words == _BLANK) | (words == ord("-"))).all(axis=1))
