"""Runs clang-tidy on each C++ source of a target, as an action that Bazel caches."""

def _clang_tidy(target, context):
    if CcInfo not in target:
        return []
    compilation = target[CcInfo].compilation_context
    flags = context.actions.args()
    flags.add_all(["-std=c++20", "-DNDEBUG", "-w"])
    flags.add_all(compilation.defines, format_each = "-D%s")
    flags.add_all(compilation.quote_includes, before_each = "-iquote")

    files = getattr(context.rule.files, "srcs", [])
    stamps = []
    for source in files:
        if not source.is_source or source.extension != "cc":
            continue
        stamp = context.actions.declare_file("{}.tidy/{}".format(target.label.name, source.basename))
        context.actions.run_shell(
            command = 'stamp=$1; shift; "$@" 2>&1 && touch "$stamp"',
            arguments = [stamp.path, context.file._tool.path, "--quiet", source.path, "--", flags],
            inputs = depset(
                [source, context.file._configuration] + [f for f in files if f.extension == "h"],
                transitive = [compilation.headers],
            ),
            tools = [context.file._tool],
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting %{input}",
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_configuration": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_tool": attr.label(default = "@env//:clang-tidy", allow_single_file = True),
    },
)
