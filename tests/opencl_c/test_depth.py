"""Very deep source gets a result or a refusal, and never ends the process."""

import hetero


def kernel(body, before=""):
    return f"{before}\nkernel void k(global int *out, int x) {{ {body} }}"


def links(first, link, count):
    return first + "".join(link.format(last=index, next=index + 1) for index in range(count))


TOO_DEEP = {
    "sum": kernel("*out = x" + " + x" * 30_000 + ";"),
    "else": kernel("if (x) *out = 1; else " * 5000 + ";"),
    "signs": kernel("*out = " + "~" * 5000 + "x;"),
    "past any stack": kernel("*out = " + "~" * 500_000 + "x;"),
    "doubled": kernel("*out = " + "D(" * 15 + "x" + ")" * 15 + ";", "#define D(x) x + x"),
    "macro calls": kernel("*out = " + "F(" * 30_000 + ")" * 30_000 + ";", "#define F(x) x"),
    "typedef": kernel("", links("typedef int t0;", "typedef t{last} t{next};", 2000)),
    "typeof": kernel(links("int v0;", "__typeof__(v{last}) v{next};", 2000)),
    "condition": kernel("", "#if " + "!" * 100_000 + "1\n#endif"),
    "pointer": kernel("int " + "*" * 2000 + "p;"),
    "struct": kernel("", links("typedef int t0;", "typedef struct {{t{last} f;}} t{next};", 200)),
    "calls": kernel("f2000();", links("void f0() {}", "void f{next}() {{ f{last}(); }}", 2000)),
}


def test_each_kind_of_depth_is_refused(run_python):
    script = f"""
        import hetero
        for kind, text in {TOO_DEEP!r}.items():
            try:
                print(kind, hetero.Program(text).kernel_names)
            except hetero.BuildError as error:
                assert "nested too deeply" in str(error), error
        print(hetero.Program("kernel void still_works(void) {{}}").kernel_names)"""
    finished = run_python(script)
    assert finished.stdout == "['still_works']\n", finished.stderr[-2000:]


def test_comments_and_long_functions_are_not_depth():
    steps = links("int v0 = x;", "int v{next} = v{last} + 1; // in (0, 1]\n", 2000)
    assert hetero.Program(kernel(steps)).kernel_names == ["k"]


def test_a_sum_near_the_limit_runs(queue):
    out = queue.zeros(1, "i4")
    program = hetero.Program(kernel("*out = x" + " + x" * 3900 + ";"))
    queue.launch(program.kernel("k"), out, 2, size=1)
    assert out.numpy()[0] == 2 * 3901
