"""What the tests of checked queues share."""

import pytest

import hetero


class Kernels:
    """One program with a kernel for each body, so that a file's cases take one build."""

    def __init__(self, parameters, bodies, preamble="", options=()):
        self.names = {title: f"case{number}" for number, title in enumerate(bodies)}
        kernels = [
            f"kernel void {self.names[title]}({parameters}) {{\n{body}\n}}"
            for title, body in bodies.items()
        ]
        self.lines = "\n".join([preamble, *kernels]).splitlines()
        self.program = hetero.Program("\n".join(self.lines), options=options)

    def __getitem__(self, title):
        return self.program.kernel(self.names[title])

    def quoted(self, title, mark="// here"):
        """How a report shows the case's marked line, which is in the preamble if it has none."""
        start = next(at for at, line in enumerate(self.lines) if f" {self.names[title]}(" in line)
        own = range(start, self.lines.index("}", start))
        found = [at for at in own if self.lines[at].endswith(mark)]
        (at,) = found or [at for at, line in enumerate(self.lines) if line.endswith(f"// {title}")]
        return f"<source>:{at + 1}:\n    {self.lines[at].strip()}"


def report(queue, kernel, *arguments, **shape):
    queue.launch(kernel, *arguments, **shape)
    with pytest.raises(hetero.KernelError) as caught:
        queue.wait()
    return str(caught.value)


def needs(device, *aspects):
    for aspect in aspects:
        if aspect not in device.aspects:
            pytest.skip(f"the device lacks the aspect {aspect}")
