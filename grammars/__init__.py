"""The Lark grammars, installed as the package fuzzylang.grammars."""
