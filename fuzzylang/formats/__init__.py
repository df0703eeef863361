"""Rule bases in and out: the files of MATLAB, jFuzzyLogic and fuzzylite, and .fbl files rewritten."""
