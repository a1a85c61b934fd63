from importer.config import build_settings, parse_toml
from importer.sources.files import DataFile
from importer.sources.names import split_compression
from importer.sources.plan import plan_sources
from importer.sources.storage import open_storage
from importer.sources.streams import open_text


def write_files(folder, files):
    """`files` is a list of paths, or a mapping from path to content."""
    for path in files:
        content = files[path] if isinstance(files, dict) else "x"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def settings_for(location, toml="", **source):
    document = parse_toml(toml)
    stated = {key.replace("_", "-"): value for key, value in source.items()}
    document["mydumper"] = document.get("mydumper", {}) | {"data-source-dir": str(location)} | stated
    return build_settings(document)


def plan_of(folder, files, toml="", **source):
    write_files(folder, files)
    return plan_sources(settings_for(folder, toml, **source))


def paths_by_table(plan):
    return {str(table.name): [file.path for file in table.files] for table in plan.tables}


def read_all(stream, step=2**16):
    content, buffer = bytearray(), bytearray(step)
    while size := stream.readinto(buffer):
        content += buffer[:size]
    return bytes(content)


def text_of(folder, name, content, *options):
    write_files(folder, {name: content})
    return open_text(open_storage(folder), data_file(name, len(content)), *options)


def data_file(name, size=0, **more):
    return DataFile(path=name, size=size, format="csv", compression=split_compression(name)[1], **more)
