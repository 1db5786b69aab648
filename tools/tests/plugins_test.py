"""plugin:LIB.so, with the plugins that ship and with faulty ones."""

import subprocess

import pytest
from conftest import ROOT, read_report, report_json, write

PLUGINS = ROOT / "build/plugins"


def run_plugin(cli, library, cases, *flags):
    return cli(write("a.textproto", cases), "--backend", f"plugin:{library}", *flags)


def test_the_tutorial(cli):
    assert len((ROOT / "tools/plugins/tutorial.c").read_text().splitlines()) < 60
    cases = """case { op: ["relu", "sum", "exp"] shape: "33x257" }
               case { op: "sum" shape: "scalar" expect_error: "shape" }"""
    run = run_plugin(cli, PLUGINS / "libtutorial.so", cases)
    assert run.totals == (3, 0, 1) and "only relu and sum" in run.out


def test_onednn(cli):
    cases = """
        case { op: ["abs", "relu", "sqrt", "add", "sub", "mul", "div", "maximum", "minimum"]
               shape: "33x257" }
        case { op: ["exp", "tanh", "sigmoid"] shape: "33x257" }
        case { op: "mul" shape: "33x257, 257" }
        case { op: ["sum", "mean", "amax", "amin", "softmax"] shape: "33x257"
               attr: ["axis=0", "axis=1"] }
        case { op: "matmul" shape: ["2x33x257, 257x65", "33x257, 257x65, 65"] }
        case { op: "matmul" shape: "257x33, 65x257" attr: ["transpose_a=true", "transpose_b=true"] }
        case { op: "abs" dtype: "int8" shape: "4" }"""
    run = run_plugin(cli, PLUGINS / "libonednn.so", cases)
    assert run.totals == (26, 0, 1), run.out


def test_opencl(cli):
    cases = """case { op: ["add", "sum"] shape: ["1", "33x1025"] }
               case { op: "matmul" shape: ["33x257, 257x65", "1x1"] }"""
    run = run_plugin(cli, PLUGINS / "libopencl.so", cases)
    assert run.totals == (6, 0, 0), run.out
    assert all("device_seconds" in case for case in read_report("optest-report.pb")["cases"])
    assert report_json("optest-report.pb")["run"]["device"]["name"]


def test_opencl_in_place_at_an_offset_and_with_cold_caches(cli):
    cases = 'case { op: "add" shape: "1025" input { offset: 3 } in_place: true }'
    flags = ["--perf", "--cold-caches", "--perf-seconds", 0.01]
    run = run_plugin(cli, PLUGINS / "libopencl.so", cases, *flags)
    assert run.code == 0 and "on the device with cold caches" in run.out, run.out + run.err


@pytest.mark.skipif(
    "NVCC_ERROR:INTERNAL=0" not in (ROOT / "build/CMakeCache.txt").read_text(),
    reason="the build found no nvcc that takes its compiler",
)
def test_the_cuda_example_loads_and_says_that_it_has_no_device(cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = run_plugin(cli, PLUGINS / "libcuda_example.so", 'case { op: "add" shape: "3" }')
    assert run.code == 2 and "finds no device" in run.err


@pytest.mark.parametrize(
    ("size", "failure", "said"),
    [
        (2, "WRONG_OUTPUT", "1 outputs still hold the poison"),
        (3, "STRAY_WRITE", "wrote past the end of the output"),
        (4, "CHANGED_INPUT", "changed its input x"),
        (5, "STRAY_WRITE", "wrote outside its workspace"),
        (6, "WRONG_OUTPUT", "1 mismatch in NaN"),
        (7, "CRASHED", "the device faulted: an illegal address"),
        (8, "NO_OUTPUT", "can't allocate on the device"),
    ],
)
def test_faults_in_mirrored_memory_are_found(cli, size, failure, said):
    cases = f'case {{ op: "abs" shape: "{size}" }} case {{ op: "abs" shape: "1" in_place: true }}'
    run = run_plugin(cli, PLUGINS / "libmirrored.so", cases)
    assert run.totals == (1, 1, 0) and said in run.out
    assert report_json("optest-report.pb")["cases"][0]["failure"] == failure


def test_a_plugin_that_counts_its_devices_gets_its_local_ranks(cli, monkeypatch):
    library, cases = PLUGINS / "libmirrored.so", 'case { op: "abs" shape: "9" }'
    for name, value in {"RANK": "0", "SIZE": "1", "LOCAL_RANK": "3"}.items():
        monkeypatch.setenv(f"OMPI_COMM_WORLD_{name}", value)
    assert "on device 1" in run_plugin(cli, library, cases, "--shard", "auto").out
    assert report_json("optest-report.shard-0-of-1.pb")["run"]["device"] == {
        "name": "Model 1",
        "libraries": ["runtime 1.2", "driver 3"],
        "settings": ["fast_math=off"],
    }
    assert "on device 0" in run_plugin(cli, library, cases).out
    run = run_plugin(cli, library, cases, "--device", 2)
    assert run.code == 2 and "finds only 2" in run.err
    uncounted = 'case { op: "abs" shape: "11" tile: "8" }'
    run = run_plugin(cli, PLUGINS / "libfaulty.so", uncounted, "--shard", "auto")
    assert "on device 0" in run.out


@pytest.mark.parametrize(
    ("library", "op", "said"),
    [
        ("mirrored", "abs", "3 ms measured on the device with cold caches"),
        ("tutorial", "relu", "measured with cold caches"),
        ("clocked", "neg", "timed with warm caches: the plugin has its own timer"),
    ],
)
def test_cold_caches_are_claimed_only_where_they_were_cleared(cli, library, op, said):
    cases = f'case {{ op: "{op}" shape: "1" data: "uniform(1, 2)" }}'
    flags = ["--perf", "--cold-caches", "--perf-seconds=0.01", "--peak-gbps=1", "--peak-gflops=1"]
    assert said in run_plugin(cli, PLUGINS / f"lib{library}.so", cases, *flags).out


@pytest.mark.parametrize(
    ("size", "said"),
    [
        (2, "1 outputs still hold the poison"),
        (3, "wrote past the end of the output"),
        (4, "wrote before the output"),
        (5, "changed its input x"),
        (6, "1 mismatch in NaN"),
        (7, "wrote outside its workspace"),
        (8, "died of SIGSEGV"),
        (9, "died of SIGABRT (Aborted)\n  it printed:\n  last words"),
        (10, "no answer within 1 s"),
        (11, "tile 8 on device 3"),
    ],
)
def test_each_fault_fails_its_own_case(cli, size, said):
    cases = f'case {{ op: "abs" shape: ["{size}", "1"] tile: "8" }}'
    run = run_plugin(cli, PLUGINS / "libfaulty.so", cases, "--timeout", 1, "--device", 3)
    assert (run.code, run.totals) == (1, (1, 1, 0))
    assert said in run.out


def run_own(cli, library, cases, *flags):
    """With the example operator add_to_rows(table!, x) -> before?."""
    arguments = [write("a.textproto", cases), "--backend", f"plugin:{library}", *flags]
    return cli(*arguments, program=ROOT / "build/bin/own-operators")


def test_written_arguments_and_optional_outputs(cli):
    cases = """case { op: "add_to_rows" shape: "5x37, 37" }
               case { op: "add_to_rows" shape: "5x37, 37" output {} output { shape: "none" } }
               case { op: "add_to_rows" shape: "5x37, 37" layout: "reversed"
                      output {} output { layout: "padded" } }"""
    run = run_own(cli, PLUGINS / "liboutputs.so", cases, "--perf", "--perf-seconds", 0.01)
    assert run.totals == (3, 0, 0), run.out + run.err
    assert all("samples" in case["timing"][0] for case in read_report("optest-report.pb")["cases"])


@pytest.mark.parametrize(("rows", "output"), [(2, "before"), (3, "table"), (4, "before")])
def test_a_failure_names_its_output(cli, rows, output):
    cases = f'case {{ op: "add_to_rows" shape: "{rows}x7, 7" }}'
    run = run_own(cli, PLUGINS / "liboutputs.so", cases)
    assert run.totals == (0, 1, 0) and f"`{output}`" in run.out


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("int4", "-8, 7, -1, 0, 3"),
        ("uint4", "15, 0, 8, 1, 6"),
        ("float4_e2m1fn", "6, -0.5, 1.5, 0, -3"),
        ("float8_e4m3fn", "448, -0.001953125, 1.125"),
        ("float8_e4m3fnuz", "240, -1.125, 0"),
        ("float8_e5m2", "57344, -1.25, 0"),
        ("float8_e5m2fnuz", "57344, -1.25, 0"),
        ("float8_e8m0fnu", "1, 0.25, 1024"),
    ],
)
def test_narrow_types(cli, dtype, values):
    fields = f"""op: "cast" shape: ["3x7", "4x8"] data: "values({values})"
        layout: ["dense", "padded", "reversed"]"""
    cases = f"""case {{ {fields} dtype: "{dtype}" attr: "to=float32" }}
        case {{ {fields} attr: "to={dtype}"
                output {{ layout: ["dense", "padded"] offset: [0, 1] }} }}"""
    run = run_plugin(cli, PLUGINS / "libnarrow.so", cases)
    assert run.totals == (30, 0, 0), run.out + run.err


def test_four_bit_elements_share_a_byte(cli):
    def run(fault, shape):
        fields = f'op: "cast" shape: "{shape}" data: "values(1, 2, 3)"'
        cases = f"""case {{ {fields} attr: "to=int4" }}
                    case {{ {fields} dtype: "int4" attr: "to=float32" }}"""
        return run_plugin(cli, PLUGINS / "libnarrow.so", cases, "--device", fault)

    halves_swapped, one_past_the_end = 1, 2
    assert run(halves_swapped, 8).totals == (0, 2, 0)
    assert run(one_past_the_end, 8).out.count("the kernel wrote") == 2
    # The int4 output's last byte is half empty, and a kernel may store all of it.
    assert run(one_past_the_end, 7).totals == (1, 1, 0)


def test_hifloat8_has_a_code_of_our_own(cli):
    cases = 'case { op: "cast" shape: "3" attr: "to=hifloat8" }'
    assert "hifloat8, of 8 bits" in run_plugin(cli, PLUGINS / "libnarrow.so", cases).out


def test_a_version_1_plugin_skips_what_it_cannot_be_handed(cli, version_1_plugin):
    cases = """case { op: "add_to_rows" shape: "5x7, 7" }
        case { op: "add_rms_norm" shape: "2x8, 2x8, 8" }
        case { op: "cast" shape: "3" attr: "to=float8_e4m3fn" }
        case { op: "sum" shape: "5x33" attr: "axis=0" }"""
    run = run_own(cli, version_1_plugin, cases)
    assert run.totals == (1, 0, 3), run.out + run.err
    for what in ("the written argument `table`", "the further output `sum`", "float8_e4m3fn"):
        assert f"a plugin of version 1 can't be handed {what}" in run.out


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("int other;", "has no symbol optest_plugin"),
        ("const unsigned optest_plugin[8] = {99};", "is for version 99"),
        ("const unsigned optest_plugin[8] = {0};", "is for version 0"),
        (None, "a plugin is a shared library"),
    ],
)
def test_a_library_that_is_no_plugin_is_no_wrong_kernel(cli, source, said):
    write("lib.so", "text")
    if source:
        subprocess.run(
            ["gcc", "-shared", "-fPIC", write("a.c", source), "-o", "lib.so"], check=True
        )
    run = run_plugin(cli, "lib.so", 'case { op: "abs" shape: "1" }')
    assert run.code == 2 and said in run.err
