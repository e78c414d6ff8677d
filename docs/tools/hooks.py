"""For MkDocs: the README is the site's first page, and CONTRIBUTING its last."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]


def on_files(files, config):
    for page, source in {"index.md": "README.md", "CONTRIBUTING.md": "CONTRIBUTING.md"}.items():
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](").replace('src="docs/', 'src="')
        files.append(File.generated(config, page, content=text))
    return files
