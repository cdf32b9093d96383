import pytest

import landform
from landform.ops.dcn import numba_kernels


def test_doctor_names_the_default_and_checks_it(cli):
    status, output, _ = cli("doctor")
    (line,) = [line for line in output.splitlines() if line.startswith("cpu") and "numba" in line]
    assert (status, "default" in line, "error" in line) == (0, True, True)


@pytest.mark.parametrize(
    ("fault", "detail"), [(lambda output: 2 * output, "disagrees"), (lambda _: 1 / 0, "ZeroDivisionError")]
)
def test_doctor_finds_a_broken_kernel(monkeypatch, fault, detail):
    forward = numba_kernels.forward
    monkeypatch.setattr(numba_kernels, "forward", lambda *inputs: fault(forward(*inputs)))
    monkeypatch.setattr("landform.workflows.doctor.BACKENDS", ["numba"])
    finding = landform.doctor()[0]
    assert (finding.status, detail in finding.detail) == ("failed", True)
