"""The package's layout. Its metadata is in pyproject.toml."""

from setuptools import find_packages, setup

# Configs and projects lie beside the package in a checkout, and inside it in a wheel.
projects = [f"dec.{name}" for name in find_packages(include=["projects", "projects.*"])]
setup(
    packages=[*find_packages(include=["dec", "dec.*"]), "dec.configs", *projects],
    package_dir={"dec": "dec", "dec.configs": "configs", "dec.projects": "projects"},
    package_data={"": ["*.html", "*.json"], "dec": ["py.typed"], "dec.configs": ["**/*.yaml"]},
    include_package_data=False,
)
