from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent


def requirements(name: str) -> list[str]:
    lines = (ROOT / "requirements" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [wanted for line in lines if (wanted := line.partition("#")[0].strip())]


setup(
    name="tfkd",
    version="0.1.0",
    description="Distil a large face recogniser into a tiny INT8 TFLite model",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[*find_packages(include=["tfkd", "tfkd.*"]), "tfkd.presets"],
    package_dir={"tfkd.presets": "configs"},
    package_data={"": ["*.yaml", "*.html", "*.css", "py.typed"]},
    install_requires=requirements("runtime") + requirements("training"),
    extras_require={"dev": requirements("development")},
    entry_points={"console_scripts": ["tfkd = tfkd.__main__:main"]},
)
