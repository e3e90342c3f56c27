from flopwise.running.cautions import about_cores


def row(threads, **fields):
    return {"name": "halo/512/fp32/cpu/ranks:1", "threads": threads, **fields}


def test_ranks_confined_to_few_cores_are_pointed_out():
    assert "only 2 of 16 cores" in about_cores(row(2), 16)
    assert about_cores(row(12), 16) == ""


def test_a_starpu_with_too_few_workers_is_pointed_out():
    assert "--threads 4" in about_cores(row(4, scheduler="eager"), 6)
    assert about_cores(row(6, scheduler="eager"), 6) == ""
