"""Parses modules of the standard library and prints them back: deep stacks, and many different ones."""

import argparse
import ast
import dataclasses
import inspect
import typing

sources = [inspect.getsource(module) for module in (argparse, ast, dataclasses, inspect, typing)]
print("done", sum(len(ast.unparse(ast.parse(source))) for _ in range(20) for source in sources))
