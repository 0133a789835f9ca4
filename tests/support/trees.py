"""Write trees of files for readers that take their root folder as a parameter."""


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text))
    return root


def program(path, text):
    tree(path.parent, {path.name: text})
    path.chmod(0o755)
    return path
