"""The package's layout. Its metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    # The configs lie beside the package in a checkout, and inside it in a wheel.
    packages=[*find_packages(include=["dec", "dec.*"]), "dec.configs"],
    package_dir={"dec": "dec", "dec.configs": "configs"},
    package_data={"dec": ["py.typed"], "dec.configs": ["**/*.yaml"]},
    include_package_data=False,
)
