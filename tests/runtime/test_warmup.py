from tests.runtime.test_embedding import run_program


def test_warmup_reaches_every_kernel():
    program = """
        import importlib, pkgutil
        import ffas_fast.kernels
        from ffas_fast.jobs.warmup import STEPS
        for step in STEPS.values():
            step()
        for module in pkgutil.walk_packages(ffas_fast.kernels.__path__, "ffas_fast.kernels."):
            for name, value in vars(importlib.import_module(module.name)).items():
                if hasattr(value, "entries"):
                    print(f"{name}:{len(value.entries)}")
    """
    kernels = run_program(program)
    assert "tokenise_pairs:1" in kernels
    assert [kernel for kernel in kernels if not kernel.endswith(":1")] == []
