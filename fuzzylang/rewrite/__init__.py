"""Model in, model out: freeze, loosen, inline, vary, or start from data."""
