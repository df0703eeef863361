"""The Fuzzy Control Language of IEC 61131-7, and jFuzzyLogic's dialect of it."""
