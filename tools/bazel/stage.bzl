"""Links source files into the output tree, beside the files generated for them."""

def _stage(context):
    links = []
    for source in context.files.srcs:
        link = context.actions.declare_file(source.path.removeprefix(context.label.package + "/"))
        context.actions.symlink(output = link, target_file = source)
        links.append(link)
    return [DefaultInfo(files = depset(links))]

stage = rule(implementation = _stage, attrs = {"srcs": attr.label_list(allow_files = True)})
