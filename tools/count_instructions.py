"""Count the machine instructions in the GPU kernels' hot loops, for `advise` to project from.

    CUDAARCHS=90 cmake --preset default -B build/count && cmake --build build/count
    python tools/count_instructions.py build/count/bin > harness/flopwise/models/counts.toml

It needs cuobjdump and c++filt, and no GPU. Run it when a kernel's revision changes.
"""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

REALS = {"fp32": "float", "fp64": "double"}

_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\w+ )?([A-Z][\w.]*)([^;]*);")
# Conversions to and from FP64 take as long as its arithmetic on cards that have little of it.
_FP64 = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX)|(F2F|I2F|F2I|FRND).*F64")
_FP32 = re.compile(r"F(ADD|MUL|FMA)")
_FLOPS = {"ADD": 1, "MUL": 1, "FMA": 2}
_LEAST_ARITHMETIC = 10
LONGEST = 99


@dataclass(frozen=True)
class Instruction:
    address: int
    operation: str
    jumps_to: int | None


@dataclass(frozen=True)
class Site:
    name: str
    function: str
    """With REAL for the type."""
    loop: int | None
    """Which innermost loop with arithmetic in it, or LONGEST. None is the whole function."""
    items: float = 1
    """How many of the things in `name` a thread does in one pass, in FP64."""
    twice_in_fp32: bool = False


SITES = {
    "avalanche": [
        Site("gap_trial", "track_kernel<REAL, flopwise::avalanche::GapView", LONGEST),
        Site("gem_trial", "track_kernel<REAL, flopwise::avalanche::GemView", LONGEST),
    ],
    "halo": [Site("cell", "update_block<REAL, 2>", None, items=4, twice_in_fp32=True)],
    "pme": [
        Site("pair_with_energy", "pair_kernel<REAL, REAL, true, false>", 0, items=8),
        Site("pair", "pair_kernel<REAL, REAL, false, false>", 0, items=8),
        Site("pair_with_wells", "pair_kernel<REAL, REAL, false, true>", 0, items=8),
        Site("molecule", "for_each_kernel<flopwise::pme::md::Integrate<REAL>", None),
        Site("list_candidate", "build_list_kernel<REAL>", 0),
        *(Site(f"spread_atom_{n}", f"spread_kernel<REAL, {n}, REAL>", 0) for n in (4, 5, 6)),
        *(Site(f"gather_atom_{n}", f"gather_kernel<REAL, {n}>", -1) for n in (4, 5, 6)),
    ],
}


def functions(listing: str) -> dict[str, list[Instruction]]:
    """Each function of a disassembly, by its name."""
    found = {}
    for part in listing.split("Function : ")[1:]:
        code = []
        for address, operation, operands in _INSTRUCTION.findall(part):
            target = operation.startswith("BRA") and re.search(r"0x[0-9a-f]+\s*$", operands)
            code.append(
                Instruction(int(address, 16), operation, int(target[0], 16) if target else None)
            )
        found[part.partition("\n")[0]] = code
    return found


def count(code: Sequence[Instruction]) -> dict[str, float]:
    operations = [each.operation for each in code if each.operation != "NOP"]
    return {
        "instructions": len(operations),
        "fp64": sum(bool(_FP64.match(operation)) for operation in operations),
        "fp32": sum(bool(_FP32.match(operation)) for operation in operations),
        "flops": sum(_FLOPS.get(op[1:4], 0) for op in operations if op[0] in "DF"),
    }


def arithmetic_loops(code: Sequence[Instruction]) -> list[list[Instruction]]:
    """The loops with arithmetic that hold no other such loop, in their order."""
    spans = [(i.jumps_to, i.address) for i in code if i.jumps_to and i.jumps_to < i.address]
    loops = {span: [i for i in code if span[0] <= i.address <= span[1]] for span in sorted(spans)}
    busy = [span for span, loop in loops.items() if count(loop)["flops"] >= _LEAST_ARITHMETIC]
    return [
        loops[span]
        for span in busy
        if not any(span[0] <= other[0] and other[1] <= span[1] for other in busy if other != span)
    ]


def _output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def _kernel_lines(kernel: str, binary: str) -> Iterator[str]:
    listing = _output("c++filt", text=_output("cuobjdump", "--dump-sass", binary))
    (architecture,) = set(re.findall(r"arch = (\w+)", listing))
    code = functions(listing)
    yield f"\n[{kernel}]"
    yield f'architecture = "{architecture}"'
    yield f"revision = {json.loads(_output(binary, '--list'))['cases'][0]['revision']}"
    for site in SITES[kernel]:
        for precision, real in REALS.items():
            (body,) = (code[name] for name in code if site.function.replace("REAL", real) in name)
            loops = arithmetic_loops(body)
            if site.loop == LONGEST:
                hot = max(loops, key=len)
            else:
                hot = body if site.loop is None else loops[site.loop]
            items = site.items * (2 if site.twice_in_fp32 and precision == "fp32" else 1)
            fields = ", ".join(f"{name} = {n / items:.4g}" for name, n in count(hot).items())
            yield f"{site.name}.{precision} = {{ {fields} }}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bin", type=Path, help="the bench binaries, built for one architecture")
    folder = parser.parse_args().bin
    print("# One thread's instructions for each item. Written by tools/count_instructions.py.")
    for kernel in SITES:
        print(*_kernel_lines(kernel, str(folder / f"flopwise-bench-{kernel}")), sep="\n")


if __name__ == "__main__":
    main()
