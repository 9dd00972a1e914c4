"""`pkg:FOLDER`: a WebGPU kernel package, which is a manifest and its shader templates. docs/packages.md has the format.

A call goes through the modules in this order. Only the last one needs a device.

    reading.py      manifest.json -> Manifest, once
    arguments.py    the call's tensors and attributes, under the manifest's names
    planner.py      which variants are eligible
    program.py      the buffers, bindings and dispatches of one of them
    templates.py    the WGSL of each pass
    execution.py    compile and run

`validate` takes calls through all but the last, in validation.py.
"""
