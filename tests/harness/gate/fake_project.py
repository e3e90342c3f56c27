"""Speaks Google Benchmark's command line. cases.json, beside it, gives each case's milliseconds.

A case may instead be `error`, `crash`, or a list of its CPU time, its wall time and its naps.
"""

import json
import os
import random
import re
import sys
import time

FLAGS = dict(word.partition("=")[::2] for word in sys.argv[1:])
with open(os.path.dirname(sys.argv[0]) + "/cases.json") as file:  # noqa: PTH120, PTH123
    CASES = json.load(file)

if "--benchmark_list_tests" in FLAGS:
    print(*CASES, sep="\n")
    sys.exit()
pattern = FLAGS["--benchmark_filter"].replace("[[]", r"\[")
((name, case),) = (pair for pair in CASES.items() if re.search(pattern, pair[0]))
row = {"name": name, "run_type": "iteration", "time_unit": "ms", "iterations": 100}
if case == "crash":
    os.abort()
if case == "error":
    row |= {"error_occurred": True, "error_message": "it broke"}
elif isinstance(case, list):
    for _ in range(case[2]):
        time.sleep(1e-5)
    row |= {"cpu_time": case[0], "real_time": case[1] * random.uniform(1, 4)}
else:
    row |= {"cpu_time": case, "real_time": case}
with open(FLAGS["--benchmark_out"], "w") as file:  # noqa: PTH123
    json.dump({"context": {"executable": sys.argv[0]}, "benchmarks": [row]}, file)
